"""Lets several gates share one cache folder."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gate.errors import BadInput

Say = Callable[[str], None]


@contextmanager
def locked(home: Path, subject: str, say: Say) -> Iterator[None]:
    """Hold the cache's lock on `subject`. The kernel frees it if the gate is killed."""
    try:
        home.mkdir(parents=True, exist_ok=True)
        file = (home / f"{subject}.lock").open("a")
    except OSError as error:
        raise BadInput(
            f"Cannot write to {home}: {error.strerror}. Set GATE_HOME to a folder that you can write to."
        ) from error
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another gate to finish installing {subject}")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
