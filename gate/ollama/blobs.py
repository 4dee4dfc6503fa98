"""Model files on disk: where Ollama keeps them, their digests, and clearing up after an import."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def models_folder(home: Path) -> Path:
    """Where a server that the gate starts keeps models: with the user's own, if they have any."""
    if chosen := os.environ.get("OLLAMA_MODELS"):
        return Path(chosen).expanduser().absolute()
    own = Path.home() / ".ollama" / "models"
    return own if os.access(own, os.W_OK) else home / "models"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def remembered_digest(path: Path, home: Path) -> str:
    """Reads the file only if it was touched since last time. Unlike mtime, ctime cannot be set back."""
    status = path.stat()
    stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    note = home / "digests" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
    with suppress(FileNotFoundError):
        digest, _, noted = note.read_text().partition(" ")
        if noted == stamp:
            return digest
    digest = file_digest(path)
    note.parent.mkdir(parents=True, exist_ok=True)
    # The stamp comes last, so a half-written note matches no file.
    note.write_text(f"{digest} {stamp}")
    return digest


def discard_blobs(digests: Iterable[str], home: Path) -> None:
    """Delete uploads that no model uses. The API cannot; another server prunes them when it restarts."""
    folder = models_folder(home)
    # Newer releases list a model's blobs elsewhere, so here none is known to be unused.
    if any(folder.glob("manifests?*")):
        return
    if folder == home / "models":
        # Only gates write here, one at a time, so whatever else is unused was left by a killed import.
        digests = [path.name.replace("-", ":", 1) for path in folder.glob("blobs/*")]
        for scratch in folder.glob("ollama-safetensors*"):
            shutil.rmtree(scratch, ignore_errors=True)
    # With a manifest unread, no blob is known to be unused.
    with suppress(OSError):
        manifests = b"".join(path.read_bytes() for path in folder.glob("manifests/*/*/*/*"))
        for digest in digests:
            if digest.encode() not in manifests:
                (folder / "blobs" / digest.replace(":", "-")).unlink(missing_ok=True)
