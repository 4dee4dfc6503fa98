"""Turns safetensors into GGUF with the pinned Ollama, for a server too new to do that itself."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gate.console import say
from gate.errors import BadInput
from gate.ollama.address import Server
from gate.ollama.server import pinned_server
from gate.ollama.weights import Weights, create_model, upload_weights

# Later releases keep safetensors for their MLX engine, and refuse to quantise GGUF.
_LAST_TO_CONVERT = (0, 34, 0)
_WEIGHTS_LAYER = "application/vnd.ollama.image.model"


@contextmanager
def importable(server: Server, weights: Weights, home: Path) -> Iterator[Weights]:
    """The weights in a form that `server` can import. The caller holds the lock on models."""
    release = tuple(map(int, re.findall("[0-9]+", server.version or "")[:3]))
    if release <= _LAST_TO_CONVERT or not any(path.suffix == ".safetensors" for path in weights.digests):
        yield weights
        return
    say(f"Converting the weights with the pinned Ollama, for Ollama {server.version}")
    # A fixed place, so that the next attempt clears what a killed gate left.
    store = home.absolute() / "converting"
    shutil.rmtree(store, ignore_errors=True)
    try:
        with pinned_server(home, store) as converter:
            upload_weights(converter, weights)
            try:
                create_model(converter, "converted", weights, "")
            except BadInput as error:
                raise BadInput(
                    f"{error}\nIf the model is newer than Ollama {converter.version}, "
                    "convert it with llama.cpp and pass the GGUF file."
                ) from None
        [manifest] = store.glob("manifests/*/*/converted/latest")
        layers = json.loads(manifest.read_bytes())["layers"]
        [digest] = [layer["digest"] for layer in layers if layer["mediaType"] == _WEIGHTS_LAYER]
        yield Weights({store / "blobs" / digest.replace(":", "-"): digest}, weights.fields, None)
    finally:
        shutil.rmtree(store, ignore_errors=True)
