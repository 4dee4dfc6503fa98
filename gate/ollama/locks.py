"""Lets several gates share one cache folder. The kernel frees a lock if its gate is killed."""

import fcntl
import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, TypeVar

from gate.console import say
from gate.errors import BadInput

T = TypeVar("T")


@contextmanager
def locked(home: Path, subject: str) -> Iterator[None]:
    with _open(home, subject) as file:
        if not _try_exclusive(file):
            say(f"Waiting for another gate to finish installing {subject}")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def claim(home: Path, name: str, current: Callable[[], T | None], make: Callable[[], T]) -> T:
    """The model called `name`, made if need be. No other gate replaces it until this process ends."""
    file = _kept_open(home, name)
    waiting = False
    while True:
        fcntl.flock(file, fcntl.LOCK_SH)
        if found := current():
            return found
        fcntl.flock(file, fcntl.LOCK_UN)
        if _try_exclusive(file):
            try:
                return current() or make()
            finally:
                fcntl.flock(file, fcntl.LOCK_SH)
        if not waiting:
            say(f"Waiting for another gate that is using the name {name}")
        waiting = True
        time.sleep(0.25)


@cache
def _kept_open(home: Path, name: str) -> IO[str]:
    return _open(home, hashlib.sha256(name.encode()).hexdigest()[:16])


def _open(home: Path, subject: str) -> IO[str]:
    try:
        (home / "locks").mkdir(parents=True, exist_ok=True)
        return (home / "locks" / subject).open("a")
    except OSError as error:
        raise BadInput(
            f"Cannot write to {home}: {error.strerror}. Set GATE_HOME to a folder that you can write to."
        ) from error


def _try_exclusive(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
