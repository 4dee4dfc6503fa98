"""Streams the JSON values of files too large to hold: JSON Lines, arrays, and documents in a row."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import IO, Any, NamedTuple

from pydantic_core import from_json

from gate.errors import BadInput
from gate.records.base import BadKey
from gate.records.parsing import CONFLICT, CONFLICT_MARKERS, foreign_json, line_of_repeat
from gate.store.sources import Source

MAX_VALUE = 256 << 20
# Each takes some 70 bytes in memory, however few it takes in a file.
MAX_PARTS = 20_000_000
MAX_DEPTH = 200
_CHUNK = 1 << 20
_BOM = b"\xef\xbb\xbf"
_OPENING = re.compile(rb'\[?\{\s*"\w+"')
_OURS = re.compile(rb'\{"format": ?1,')
_SPACE = re.compile(r"[\s\ufeff]*")
_LARGE = f"one JSON value is larger than the limit of {MAX_VALUE >> 20} MB or {MAX_PARTS:,} parts. Split it."
_NOT_UTF8 = (
    "this is not UTF-8 text. Save the file as UTF-8; for a collector's file exporter, "
    "set `format: json` and no `compression`."
)


class Entry(NamedTuple):
    line: int
    # From 1, for an item of the array that begins on that line.
    item: int | None
    value: Any

    @property
    def place(self) -> str:
        return str(self.line) if self.item is None else f"{self.line}#{self.item}"


def mentions(source: Source, word: re.Pattern[bytes]) -> bool:
    with source.open() as file:
        tail = b""
        while chunk := file.read(_CHUNK):
            if word.search(tail + chunk):
                return True
            tail = chunk[-100:]
    return False


def entries(
    source: Source, note: Callable[[str], None], only: re.Pattern[bytes] | None = None
) -> Iterator[Entry]:
    """Lines without `only` may be passed over. A half-written line is noted; other damage is refused."""
    with source.open() as file:
        head = list(islice(filter(bytes.strip, iter(lambda: file.readline(_CHUNK), b"")), 2))
        file.seek(0)
        if head and b"\0" in head[0][:4]:
            raise BadInput(f"{source.shown}:1: {_NOT_UTF8}")
        if head and _spread(head[0].removeprefix(_BOM).strip(), b"".join(head[1:])):
            yield from _Documents(file, source.shown).entries()
            return
        for number, line in enumerate(iter(lambda: file.readline(MAX_VALUE + 1), b""), 1):
            if len(line) > MAX_VALUE or (len(line) > MAX_PARTS and sum(map(line.count, b",[{")) > MAX_PARTS):
                raise BadInput(f"{source.shown}:{number}: {_LARGE}")
            if (only and not only.search(line)) or not (line := line.removeprefix(_BOM).strip()):
                continue
            try:
                values, torn = _line(line)
            except ValueError as error:
                raise BadInput(f"{source.shown}:{number}: {error}") from None
            if torn:
                note(f"{source.shown}:{number}: left out a half-written record.")
            for value in values:
                if isinstance(value, list):
                    yield from (Entry(number, at, item) for at, item in enumerate(value, 1))
                else:
                    yield Entry(number, None, value)


def _spread(first: bytes, second: bytes) -> bool:
    """Whether the file has to be read as documents, because a line is not a unit of it."""
    if not first.startswith((b"{", b"[")) or not _fault(first):
        return False
    return first.startswith(b"[") or second[:1] in (b" ", b"\t", b'"')


def _line(line: bytes) -> tuple[list[Any], bool]:
    """Its values, and whether a part was half-written."""
    try:
        return [foreign_json(line.decode(), MAX_DEPTH)], False
    except UnicodeDecodeError:
        cause = _NOT_UTF8
    except json.JSONDecodeError as error:
        cause = f"not valid JSON at column {error.colno}: {error.msg}. Mend or delete this line."
    if line[:7].decode(errors="replace") in CONFLICT_MARKERS:
        raise ValueError(CONFLICT)
    if b"\r" in line:
        raise ValueError("lines end in a carriage return alone. Save the file with LF or CRLF.")
    # The next writer goes on where a killed one stopped, on the same line.
    cut = line.startswith((b"{", b"[")) and _fault(line).startswith("EOF")
    ours = [found.start() for found in _OURS.finditer(line, 1)][-1:]
    alike = [] if cut else [line.rfind(opening) for opening in _OPENING.findall(line[:100])[:1]]
    for start in (*ours, *alike):
        if start > 0 and (last := _whole(line[start:])):
            first = _whole(line[:start])
            return [*first, *last], not first
    if cut or ours:
        return [], True
    raise ValueError(cause)


def _whole(data: bytes) -> list[Any]:
    return [] if _fault(data) else [foreign_json(data.decode(), MAX_DEPTH)]


def _fault(data: bytes) -> str:
    """Why this is not one value. Unlike the standard parser, this one tells a cut from other damage."""
    try:
        from_json(data)
    except ValueError as error:
        return str(error)
    return ""


class _Documents:
    """Holds one value at a time, or one item of an array."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = file, name
        self._utf8 = codecs.getincrementaldecoder("utf-8")()
        self._text, self._at, self._line = "", 0, 1
        # Only finds where a value ends, so it need not build the objects.
        self._skim = json.JSONDecoder(object_pairs_hook=len, parse_int=len).raw_decode

    def entries(self) -> Iterator[Entry]:
        while mark := self._peek():
            line, item = self._line, 0
            if mark != "[":
                yield Entry(line, None, self._value())
                continue
            self._at += 1
            while (mark := self._peek()) != "]":
                if not mark or (item and mark != ","):
                    raise self._refusal("expected , or ]" if mark else "the file ends before its JSON does")
                self._at += bool(item)
                item += 1
                yield Entry(line, item, self._value())
            self._at += 1

    def _peek(self) -> str:
        while True:
            space = _SPACE.match(self._text, self._at)
            self._move(space.end() if space else self._at)
            if self._at < len(self._text) or not self._more():
                return self._text[self._at : self._at + 1]

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                _, end = self._skim(self._text, self._at)
            except RecursionError:
                raise self._refusal(f"nested more than {MAX_DEPTH} levels deep") from None
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 10
                if cut and self._more():
                    continue
                cut = cut and self._text[error.pos :].strip()[-1:] not in ("}", "]")
                self._move(error.pos)
                raise self._refusal(
                    f"not valid JSON: {error.msg}" + "; was the file cut off?" * cut
                ) from None
            text = self._text[self._at : end]
            try:
                value = foreign_json(text, MAX_DEPTH)
            except ValueError as error:
                self._line += line_of_repeat(text, error.key) - 1 if isinstance(error, BadKey) else 0
                raise self._refusal(str(error)) from None
            self._move(end)
            return value

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _more(self) -> bool:
        held = len(self._text) - self._at
        if held > MAX_VALUE or sum(self._text.count(mark, self._at) for mark in ",[{") > MAX_PARTS:
            raise self._refusal(_LARGE)
        if not (more := self._file.read(max(_CHUNK, held // 2))):
            return False
        try:
            self._text, self._at = self._text[self._at :] + self._utf8.decode(more), 0
        except UnicodeDecodeError as error:
            self._line += self._text.count("\n", self._at) + error.object.count(b"\n", 0, error.start)
            raise self._refusal(_NOT_UTF8) from None
        return True

    def _refusal(self, cause: str) -> BadInput:
        cause = CONFLICT if self._text.startswith(CONFLICT_MARKERS, self._at) else cause
        return BadInput(f"{self._name}:{self._line}: {cause}")
