"""A private copy of a folder, which can be put back as it was."""

import os
import shutil
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

# These are linked, and not copied: packages, history and tools' caches, and a model's weights.
_SHARED = ("node_modules", ".git", ".gradle", ".tox")
_MARKS_OF_SHARED = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta")
_WEIGHTS = (".gguf", ".safetensors", ".onnx", ".pt", ".pth", ".ckpt")
# inotify's flags for a change of content or attributes, a move, a creation and a removal.
_WRITES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200
_SMALL = 1 << 16


class _Entry(NamedTuple):
    source: str
    is_link: bool
    state: tuple[int, ...]


class Mirror:
    def __init__(self, copy: Path, own: Path, without: set[Path], read_only: set[Path]) -> None:
        """A link that leads into the folder `own` by its absolute path is copied as what it leads to."""
        self._copy, self._own, self._without = copy, str(own) + os.sep, set(map(str, without))
        self._read_only = set(map(str, read_only))
        self._entries: dict[str, _Entry] = {}
        self._changed: list[str] = []
        self._unwatched: list[str] = []
        self._events: Any = None
        self._filling, self._closed = threading.Lock(), False

    def fill(self, source: Path) -> None:
        """May run in another thread, where `close` stops it."""
        with self._filling:
            if not self._closed:
                self._events = _watcher()
                self._add(str(source), str(self._copy), ())
                self._settle()

    def changed(self) -> list[str]:
        """The paths that were added, changed or removed. Where none was, this costs one system call."""
        if self._events is None or self._events.read(timeout=0):
            now = dict(_walk(str(self._copy)))
            gone = self._entries.keys() - now.keys()
            differing = (
                p for p, state in now.items() if p not in self._entries or self._entries[p].state != state
            )
            self._changed = sorted([*gone, *differing])
        return self._changed

    def reset(self) -> None:
        for path in self.changed():
            self._restore(path)
        self._settle()

    def keep(self, spare: Path) -> None:
        """Takes the copy as it is now for what to put back. What has changed is saved under `spare`."""
        for path in self.changed():
            self._entries.pop(path, None)
            if os.path.lexists(path):
                saved = spare / Path(path).relative_to(self._copy)
                saved.parent.mkdir(parents=True, exist_ok=True)
                _duplicate(path, str(saved))
                self._note(str(saved), path)
        self._settle()

    def close(self) -> None:
        self._closed = True
        with self._filling:
            if self._events:
                self._events.close()

    def _add(self, source: str, copy: str, within: tuple[str, ...]) -> None:
        with suppress(PermissionError, FileNotFoundError):
            mode = os.lstat(source).st_mode
            if within and (source in self._read_only or _is_shared(source, mode)):
                Path(copy).symlink_to(source)
                return self._note(source, copy, is_link=True)
            if stat.S_ISLNK(mode) and str(Path(source).readlink()).startswith(self._own):
                # A link to a folder above it would never end.
                real = os.path.realpath(source)
                source = real if Path(real).exists() and real not in within else source
            _duplicate(source, copy)
            self._note(source, copy)
            if stat.S_ISDIR(self._entries[copy].state[0]):
                for entry in list(os.scandir(source)):
                    if entry.name != "__pycache__" and entry.path not in self._without and not self._closed:
                        self._add(entry.path, f"{copy}/{entry.name}", (*within, source))
        return None

    def _restore(self, path: str) -> None:
        entry, here = self._entries.get(path), Path(path)
        is_folder = here.is_dir() and not here.is_symlink()
        if is_folder and not (entry and stat.S_ISDIR(entry.state[0])):
            shutil.rmtree(path)
        elif not is_folder and os.path.lexists(path):
            here.unlink()
        if entry and entry.is_link:
            here.symlink_to(entry.source)
        elif entry:
            _duplicate(entry.source, path)
        if entry:
            self._note(entry.source, path, entry.is_link)

    def _note(self, source: str, copy: str, is_link: bool = False) -> None:
        entry = self._entries[copy] = _Entry(source, is_link, _state(os.lstat(copy)))
        if stat.S_ISDIR(entry.state[0]):
            self._unwatched.append(copy)

    def _settle(self) -> None:
        """The gate's own writes are no news."""
        folders, self._unwatched, self._changed = self._unwatched, [], []
        if self._events:
            try:
                for folder in folders:
                    self._events.add_watch(folder, _WRITES)
            except OSError:
                # The user's watches are used up, so from now on each look is a full one.
                self._events = self._events.close()
            else:
                self._events.read(timeout=0)


def _watcher() -> Any:
    if sys.platform == "linux":
        from inotify_simple import INotify  # type: ignore[import-untyped]

        with suppress(OSError):
            return INotify()
    return None


def _is_shared(path: str, mode: int) -> bool:
    if stat.S_ISREG(mode) or not Path(path).is_dir():
        return path.endswith(_WEIGHTS)
    return Path(path).name in _SHARED or any(Path(path, mark).exists() for mark in _MARKS_OF_SHARED)


def _duplicate(source: str, copy: str) -> None:
    """One entry, without what is in it. A socket or a pipe becomes a link."""
    status = os.lstat(source)
    if stat.S_ISDIR(mode := status.st_mode):
        Path(copy).mkdir(parents=True, exist_ok=True)
    elif stat.S_ISREG(mode) and status.st_size < _SMALL:
        _copy_small(source, copy, status)
    elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
        shutil.copy2(source, copy, follow_symlinks=False)
    else:
        Path(copy).symlink_to(source)


def _copy_small(source: str, copy: str, status: os.stat_result) -> None:
    """With half the system calls of `shutil.copy2`, which are most of what a source tree's copy costs."""
    reading = os.open(source, os.O_RDONLY)
    try:
        writing = os.open(copy, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, status.st_mode)
        with os.fdopen(writing, "wb") as file:
            file.write(os.read(reading, _SMALL))
    finally:
        os.close(reading)
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))


def _state(status: os.stat_result) -> tuple[int, ...]:
    if stat.S_ISDIR(status.st_mode):
        return (stat.S_IFDIR,)
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _walk(path: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    yield path, (state := _state(os.lstat(path)))
    for entry in list(os.scandir(path)) if stat.S_ISDIR(state[0]) else []:
        yield from _walk(entry.path)
