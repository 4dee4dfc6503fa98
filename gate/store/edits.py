"""A change as a list of edits, any of which can be taken back."""

import filecmp
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Set
from difflib import SequenceMatcher
from itertools import product, zip_longest
from pathlib import Path
from typing import NamedTuple

from gate.store.checkout import BORROWED
from gate.store.git import ask_git

# Larger files, and those whose lines mean nothing one by one, are each a single edit.
_MOST_BYTES = 300_000
_LOCK_FILE = re.compile(r"(\.lock|-lock\.(json|yaml)|shrinkwrap\.json)$")
# How many pairs of lines, or of files, are compared to see which took the place of which.
_MOST_PAIRS = 2_500
_ALIKE = 0.5

# A line as it was and as it is. None where it was added or removed.
_Row = tuple[bytes | None, bytes | None]


class Edit(NamedTuple):
    """One changed line, or one file that is not taken apart and so has neither an old nor a new line."""

    file: str
    # Edits with no unchanged line between them have the same block.
    block: int
    row: int
    # In the new file. For a removed line, the one that now stands there.
    line: int
    old: bytes | None
    new: bytes | None

    @property
    def texts(self) -> tuple[str, str]:
        old, new = (b"" if line is None else _bare(line) + b"\n" for line in (self.old, self.new))
        return old.decode(errors="replace"), new.decode(errors="replace")


def own_files(top: Path) -> Iterator[str]:
    """Those that git tracks or would track, in submodules too."""
    for name in ask_git(top, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if name and (top / name / ".git").exists() and not (top / name).is_symlink():
            yield from (f"{name.rstrip('/')}/{inner}" for inner in own_files(top / name))
        elif name:
            yield name


class Edits:
    def __init__(self, old: Path, new: Path, names: Iterable[str]) -> None:
        """`old` and `new` are folders, and `names` the files that either may have."""
        self._old, self._new = old, new
        changed = sorted(name for name in set(names) if _is_own(name) and not _same(old / name, new / name))
        self._gone = [name for name in changed if not _exists(new / name)]
        self._rows: dict[str, list[_Row]] = {}
        self._comparisons = 0
        # Taking back all the edits of one of these leaves it in its new place.
        self._moved: set[str] = set()
        self.by_file = {name: self._edits_of(name) for name in changed}

    def write(self, name: str, folder: Path, without: Set[Edit]) -> None:
        """Puts one file into the folder as it would be without these edits."""
        path, edits = folder / name, self.by_file[name]
        undone = {edit.row for edit in edits if edit in without}
        is_as_before = len(undone) == len(edits) and name not in self._moved
        source = (self._old if is_as_before else self._new) / name
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif os.path.lexists(path):
            path.unlink()
        if not _exists(source):
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, path, follow_symlinks=False)
        if undone and not is_as_before:
            kept = (old if at in undone else new for at, (old, new) in enumerate(self._rows[name]))
            path.write_bytes(b"".join(line + b"\n" * (line[-1:] not in b"\r\n") for line in kept if line))

    def _edits_of(self, name: str) -> list[Edit]:
        old, new = (_lines(root / name) for root in (self._old, self._new))
        if new and not _exists(self._old / name):
            old = self._before_its_move(new)
        rows = self._rows[name] = list(_rows(old, new)) if old is not None and new is not None else []
        found, block, line = [], 0, 1
        for at, (was, now) in enumerate(rows):
            if was is not None and now is not None and _bare(was) == _bare(now):
                block += 1
            else:
                found.append(Edit(name, block, at, min(line, len(new or [])) or 1, was, now))
            line += now is not None
        if not found or _LOCK_FILE.search(name):
            return [Edit(name, 0, 0, 1, None, None)]
        if old and not _exists(self._old / name):
            self._moved.add(name)
        return found

    def _before_its_move(self, lines: list[bytes]) -> list[bytes]:
        """The lines of a removed file that are mostly these. Else none: the file is new."""
        for name in self._gone[: max(0, _MOST_PAIRS - self._comparisons)]:
            self._comparisons += 1
            if (old := _lines(self._old / name)) and SequenceMatcher(None, old, lines).quick_ratio() > _ALIKE:
                return old
        return []


def _is_own(name: str) -> bool:
    return {*BORROWED, "__pycache__"}.isdisjoint(name.split("/"))


def _exists(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _same(old: Path, new: Path) -> bool:
    if old.is_symlink() or new.is_symlink():
        return old.is_symlink() and new.is_symlink() and old.readlink() == new.readlink()
    if not (old.is_file() and new.is_file()):
        return old.is_file() == new.is_file()
    return os.access(old, os.X_OK) == os.access(new, os.X_OK) and filecmp.cmp(old, new, shallow=False)


def _lines(path: Path) -> list[bytes] | None:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _MOST_BYTES:
        return None
    return None if b"\0" in (data := path.read_bytes()) else data.splitlines(keepends=True)


def _bare(line: bytes) -> bytes:
    return line.rstrip(b"\r\n")


def _rows(old: list[bytes], new: list[bytes]) -> Iterator[_Row]:
    for tag, i, j, k, m in SequenceMatcher(None, [*map(_bare, old)], [*map(_bare, new)]).get_opcodes():
        yield from zip(old[i:j], new[k:m], strict=True) if tag == "equal" else _paired(old[i:j], new[k:m])


def _paired(old: list[bytes], new: list[bytes]) -> list[_Row]:
    """Each line of a rewritten block beside the one that took its place."""
    if 1 < len(old) * len(new) <= _MOST_PAIRS:
        before, after = ([set(re.findall(rb"\w+|\S", line)) for line in side] for side in (old, new))
        likeness = {
            (i, j): len(a & b) / (max(len(a), len(b)) or 1)
            for (i, a), (j, b) in product(enumerate(before), enumerate(after))
        }
        i, j = max(likeness, key=likeness.__getitem__)
        if likeness[i, j] >= _ALIKE:
            return [*_paired(old[:i], new[:j]), (old[i], new[j]), *_paired(old[i + 1 :], new[j + 1 :])]
    return list(zip_longest(old, new))
