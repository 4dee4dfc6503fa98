"""Turns the paths that a user gives into files that can be read more than once."""

import gzip
import shutil
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, cast

from gate.errors import BadInput
from gate.store.runs import TRIALS

_SUFFIXES = (".json", ".jsonl", ".ndjson")
# Keeps the copies of pipes until the process ends.
_COPIES = ExitStack()


@dataclass(frozen=True)
class Source:
    path: Path
    # For messages, and the shorter one for ids.
    shown: str
    name: str
    # It was in a folder, so it may be about something else.
    found: bool = False

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.path.open("rb") as file:
                file.seek(0)
                packed = file.peek(2).startswith(b"\x1f\x8b")
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if packed else file
        except (OSError, EOFError, zlib.error) as error:
            raise BadInput(f"Cannot read {self.shown}: {getattr(error, 'strerror', '') or error}.") from None


def find_sources(paths: Iterable[Path]) -> list[Source]:
    """Each file once."""
    sources = {source.path.resolve(): source for path in paths for source in _sources(path)}.values()
    names = Counter(source.name for source in sources)
    return [each if names[each.name] == 1 else replace(each, name=each.shown) for each in sources]


def _sources(path: Path) -> list[Source]:
    if str(path) == "-":
        return [Source(_copy(path), "stdin", "stdin")]
    if not path.is_dir():
        return [Source(_copy(path) if path.is_fifo() else path, str(path), path.name)]
    if (path / TRIALS).is_file():
        return _sources(path / TRIALS)
    files = sorted(
        file
        for file in path.rglob("*")
        if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    if not files:
        raise BadInput(f"{path} has no file that ends in {', '.join(_SUFFIXES)}.")
    return [Source(file, str(file), file.name, found=True) for file in files]


@cache
def _copy(pipe: Path) -> Path:
    copy = _COPIES.enter_context(TemporaryFile())  # noqa: SIM115
    with nullcontext(sys.stdin.buffer) if str(pipe) == "-" else pipe.open("rb") as file:
        shutil.copyfileobj(file, copy)
    copy.flush()
    # It has no name, so nothing is left behind however the process ends.
    return Path(f"/dev/fd/{copy.fileno()}")
