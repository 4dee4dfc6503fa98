"""Imports a GGUF file or a safetensors folder through Ollama's API, so that any server will do."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate.errors import BadInput, GateError
from gate.ollama import api
from gate.ollama.address import Server
from gate.ollama.modelfile import modelfile_fields
from gate.ollama.templates import template_fields

MODEL_FILES = (
    "model*.safetensors",
    "model.safetensors.index.json",
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "preprocessor_config.json",
)
# Half the size of the original weights, and the nearest to them that Ollama can make.
DEFAULT_QUANT = "q8_0"
_QUANTS = {"q8_0": "q8_0", "q4_k_m": "q4_K_M", "q4_k_s": "q4_K_S", "f16": None}


@dataclass(frozen=True)
class Weights:
    digests: dict[Path, str]
    # The template, parameters and the like, as Ollama's create request takes them.
    fields: dict[str, Any]
    quant: str | None


def read_weights(model: Path, quant: str | None, digest: Callable[[Path], str]) -> Weights:
    try:
        files = _folder_files(model) if model.is_dir() else _gguf_files(model)
        fields = modelfile_fields(model)
        if not fields.keys() & {"template", "renderer"}:
            ours = template_fields(model)
            fields = ours | fields | {"parameters": ours.get("parameters", {}) | fields.get("parameters", {})}
        return Weights({file: digest(file) for file in files}, fields, quant if model.is_dir() else None)
    except OSError as error:
        raise BadInput(
            f"Cannot use {error.filename}: {error.strerror}. Check that it can be read."
        ) from error


def quantisation(tag: str | None) -> str | None:
    """Ollama's name for the quantisation in a repository's tag, or None to keep the weights as they are."""
    tag = DEFAULT_QUANT if tag in (None, "latest") else str(tag).lower()
    if tag not in _QUANTS:
        raise BadInput(f"Safetensors weights cannot be imported as {tag}. Use one of {', '.join(_QUANTS)}.")
    return _QUANTS[tag]


def upload_weights(server: Server, weights: Weights) -> None:
    for path, digest in weights.digests.items():
        api.upload(server, path, digest)


def create_model(server: Server, name: str, weights: Weights, note: str) -> None:
    # Ollama tells the formats apart by these names.
    files = {
        path.name if len(weights.digests) > 1 else "model.gguf": digest
        for path, digest in weights.digests.items()
    }
    fields = weights.fields | {"license": [*weights.fields.get("license", []), note]}
    if not weights.quant:
        api.create(server, name, fields | {"files": files})
        return
    # In one step, the unquantised copy would stay on the server's disk. A model can be deleted.
    # Its name is fixed, so that the next attempt replaces one left by a killed gate.
    unquantised = f"gate-import-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    try:
        api.create(server, unquantised, {"files": files})
        api.create(server, name, fields | {"from": unquantised, "quantize": weights.quant})
    finally:
        with suppress(GateError):
            api.delete(server, unquantised)


def _gguf_files(path: Path) -> list[Path]:
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise BadInput(f"{path} is a Git LFS pointer, not the model. Run `git lfs pull`.")
    if not start.startswith(b"GGUF"):
        raise BadInput(f"{path} is not a GGUF file. Pass a GGUF file or a folder of safetensors weights.")
    return [path]


def _folder_files(folder: Path) -> list[Path]:
    files = sorted(file for pattern in MODEL_FILES for file in folder.glob(pattern))
    if not any(file.suffix == ".safetensors" for file in files) or folder / "config.json" not in files:
        raise BadInput(
            f"{folder} needs model*.safetensors, config.json and the tokenizer's files. "
            "Merge a LoRA adapter into its base first, and name a GGUF model by its file."
        )
    return files
