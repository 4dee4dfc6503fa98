"""Reads a model spec: what to call the model, and where it comes from."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from gate.errors import BadInput

_PART = r"\w[\w.-]{0,79}"
_NAME = re.compile(rf"(?:(?:\w[\w.:-]*/)?{_PART}/)?{_PART}(?::{_PART})?", re.ASCII)
_REPOSITORY = re.compile(
    r"(?P<host>(?:https://)?(?:hf|huggingface)\.co/)?(?P<id>\w[\w.-]*/\w[\w.-]*)(?::(?P<quant>[\w.-]+))?/?",
    re.ASCII,
)


@dataclass(frozen=True)
class Repository:
    """A model on Hugging Face."""

    id: str
    quant: str | None
    # Without hf.co/ in front, the spec is also a name in Ollama's registry.
    bare: bool

    def __str__(self) -> str:
        return f"hf.co/{self.id}" + (f":{self.quant}" if self.quant else "")


@dataclass(frozen=True)
class Spec:
    name: str
    # The source as typed.
    text: str
    # None for a name in an Ollama registry.
    source: Path | Repository | None


def parse_spec(spec: str, root: Path) -> Spec:
    name, equals, text = (part.strip() for part in spec.partition("="))
    # Checkpoint folders are often named like runs/lr=0.1.
    if not equals or os.path.exists(root / spec) or name.startswith((".", "/", "~")):  # noqa: PTH110
        name, text = "", spec.strip()
    source = _source(text, root)
    if not name and isinstance(source, Path):
        name = re.sub(r"[^a-z0-9_.-]+", "-", source.name.lower().removesuffix(".gguf")).strip(".-")
    name = name or text.removeprefix("https://").rstrip("/")
    if not _NAME.fullmatch(name) or (source is None and not _NAME.fullmatch(text)):
        raise BadInput(
            f"{spec!r} does not name a model. "
            "Write it like qwen3:4b, hf.co/Org/Repo, ./model.gguf or NAME=./folder."
        )
    return Spec(name, text, source)


def _source(text: str, root: Path) -> Path | Repository | None:
    # Not resolved: a link's own name is the one that the user knows.
    path = Path(os.path.normpath(root.absolute() / os.path.expanduser(text)))  # noqa: PTH111
    if text.startswith((".", "/", "~")) or text.lower().endswith((".gguf", ".safetensors")):
        if not path.exists():
            raise BadInput(f"There is no model at {path}. Check the path.")
        return path.parent if path.suffix == ".safetensors" else path
    # A folder that merely shares its name with a model is not that model.
    if text and os.path.isdir(path) and any(path.glob("*.safetensors")):  # noqa: PTH112
        return path
    if match := _REPOSITORY.fullmatch(text):
        return Repository(match["id"], match["quant"], bare=not match["host"])
    return None


def full_name(name: str) -> str:
    """The spelling under which two names for one model are equal."""
    name = re.sub(r"^(registry\.ollama\.ai/|ollama\.com/)?(library/)?", "", name.lower())
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"
