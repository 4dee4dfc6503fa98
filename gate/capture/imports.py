"""Libraries put off many imports until their first call, and each forked trial would repeat them.

A trial reports what it imported, and the worker imports that too, before the next fork.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import sysconfig
from collections.abc import Iterator

_STANDARD = sysconfig.get_path("stdlib")


class LateImports:
    def __init__(self) -> None:
        self._read, self._write = os.pipe()
        for end in (self._read, self._write):
            os.set_blocking(end, False)
        self._tried: set[str] = set()

    @contextlib.contextmanager
    def reported(self) -> Iterator[None]:
        """Around a trial, in its own process."""
        known = len(sys.modules)
        yield
        if len(sys.modules) > known:
            with contextlib.suppress(Exception):
                names = list(sys.modules)
                loaded = set(names[:known])
                late = [name for name in names[known:] if _harmless(name, loaded)]
                os.write(self._write, "".join(f"{name} " for name in late).encode())

    def load(self) -> bool:
        """In the worker. Whether there was anything new."""
        try:
            names = os.read(self._read, 1 << 20).decode(errors="replace").split(" ")[:-1]
        except BlockingIOError:
            return False
        return self.take(names)

    def take(self, names: list[str]) -> bool:
        fresh = [name for name in names if name not in self._tried]
        self._tried.update(fresh)
        for name in fresh:
            with contextlib.suppress(Exception):
                importlib.import_module(name)
        return bool(fresh)


def _harmless(name: str, loaded: set[str]) -> bool:
    """The standard library, or more of an installed package that the agent had already imported.

    The user's own modules and whole new packages may do anything as they load, so each trial loads those.
    """
    file = getattr(sys.modules[name], "__file__", None) or ""
    if "site-packages" in file or "dist-packages" in file:
        return name.partition(".")[0] in loaded
    return file.startswith(_STANDARD)
