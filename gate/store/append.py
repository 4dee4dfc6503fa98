"""Appends to a file that is kept in git, and that several writers may share."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gate.store.files import decode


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
