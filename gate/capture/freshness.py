"""Keeps forked trials from sharing what a process of their own would not: draws, and open files."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import importlib.machinery
import os
import random
import stat
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from weakref import WeakSet

_STANDARD = sysconfig.get_path("stdlib")
_GATE = str(Path(__file__).parent.parent)


def is_users(file: str | None) -> bool:
    return bool(file and "-packages" not in file and not file.startswith((_STANDARD, _GATE, "<")))


class Import:
    """The import of the agent, in a worker."""

    def __init__(self) -> None:
        # It left something behind that no two trials may share, so each has to import the agent itself.
        self.is_personal = False
        self._unseeded: WeakSet[random.Random] = WeakSet()

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        draws = [
            name
            for name in dir(random)
            if isinstance(getattr(getattr(random, name), "__self__", 0), random.Random)
        ]
        sources = [
            (random.Random, "seed"),
            (os, "urandom"),
            *((random, name) for name in ("_urandom", *draws)),
        ]
        originals = [(owner, name, getattr(owner, name)) for owner, name in sources]
        for owner, name, original in originals:
            setattr(owner, name, self._noting(original, is_seed=owner is random.Random))
        before = _open_for_writing()
        try:
            yield
        finally:
            for owner, name, original in originals:
                setattr(owner, name, original)
        self.is_personal |= bool(_open_for_writing() - before)

    def reseed(self) -> None:
        """In a trial. After a fork, Python reseeds only its own generator."""
        for generator in list(self._unseeded):
            generator.seed()
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed()

    def _noting(self, original: Any, is_seed: bool) -> Any:
        @functools.wraps(original)
        def noted(*args: Any, **kwargs: Any) -> Any:
            if is_seed and any(seed is not None for seed in (*args[1:2], kwargs.get("a"))):
                self._unseeded.discard(args[0])
            else:
                self._unseeded.update(args[:1] if is_seed else ())
                self.is_personal |= _called_by_the_user()
            return original(*args, **kwargs)

        return noted


def libraries() -> list[str]:
    """The modules so far that are not the user's."""
    files = {
        name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())
    }
    return [name for name, file in files.items() if file and not is_users(file) and name != "__main__"]


def relocate(old: str, new: str) -> None:
    """The user's modules load again, from where they are, but take `new` for their folder."""
    for name in set(sys.modules) - set(libraries()):
        if is_users(getattr(sys.modules[name], "__file__", None)):
            del sys.modules[name]
    run = importlib.machinery.SourceFileLoader.exec_module

    def run_there(loader: Any, module: Any) -> None:
        if is_users(module.__file__) and Path(module.__file__).is_relative_to(old):
            module.__file__ = str(new / Path(module.__file__).relative_to(old))
        run(loader, module)

    importlib.machinery.SourceFileLoader.exec_module = run_there  # type: ignore[method-assign, assignment]


def _called_by_the_user() -> bool:
    """Directly, or through the standard library alone, as `uuid.uuid4()` does."""
    frame: Any = sys._getframe(2)
    while frame.f_back and frame.f_code.co_name != "<module>":
        file = frame.f_code.co_filename
        if is_users(file) or "-packages" in file:
            break
        frame = frame.f_back
    return is_users(frame.f_code.co_filename)


def _open_for_writing() -> set[int]:
    found = set()
    for descriptor in (int(entry.name) for entry in Path("/dev/fd").iterdir()):
        with contextlib.suppress(OSError):
            writes = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
            if writes and stat.S_ISREG(os.fstat(descriptor).st_mode):
                found.add(descriptor)
    return found
