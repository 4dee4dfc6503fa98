"""Reads, and appends to, the text files that users keep."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gate.errors import BadInput

MAX_BYTES = 256 << 20
_SKIPPED = {"node_modules", "venv", "env", "site-packages", "tests", "test", "build", "dist", "gate-demo"}


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(path, limit), str(path))


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe has no size until it is read.
            size = path.stat().st_size
            if size > limit or len(data := file.read(-1 if size else limit + 1)) > limit:
                raise BadInput(f"{path} is larger than the limit of {limit >> 20} MB. Split it.")
            return data
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def decode(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def home() -> Path:
    """Where Ollama, the models and the reply cache are kept."""
    import platformdirs

    return Path(os.environ.get("GATE_HOME") or platformdirs.user_cache_path("gate")).absolute()


def source_files(root: Path, endings: tuple[str, ...]) -> Iterator[Path]:
    """The project's own code, without its tests and dependencies."""
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if name not in _SKIPPED and not name.startswith("."))
        names = (name for name in sorted(files) if name.endswith(endings) and not name.startswith("test_"))
        yield from (Path(folder, name) for name in names)


@contextmanager
def appending(path: Path) -> Iterator[tuple[str, list[str]]]:
    """The file's text under a lock, and a list for the lines to add. Readers get all of them or none."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    # The folder is locked, because the file is replaced.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        old, new = path.read_bytes() if path.exists() else b"", list[str]()
        yield decode(old, path.name), new
        if new:
            end = b"\r\n" if old.partition(b"\n")[0].endswith(b"\r") else b"\n"
            _replace(
                path, old + end * (old[-1:] not in b"\n") + b"".join(line.encode() + end for line in new)
            )
            os.fsync(folder)
    finally:
        os.close(folder)


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
