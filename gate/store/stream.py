"""Streams the JSON values of files too large to hold: JSON Lines, arrays, and documents in a row."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import IO, Any, NamedTuple

import ijson  # type: ignore[import-untyped]

from gate.console import say
from gate.errors import BadInput
from gate.store.decoding import CONFLICT, CONFLICT_MARKERS, BadJson, file_json, mended, parsed, too_deep
from gate.store.sources import Source

MAX_VALUE = 256 << 20
# Each takes some 70 bytes in memory, however few it takes in a file.
MAX_PARTS = 20_000_000
MAX_DEPTH = 200
_CHUNK = 1 << 20
_BOM = b"\xef\xbb\xbf"
_OPENING = re.compile(rb'\[?\{\s*"\w+"')
_OURS = re.compile(rb'\{"format": ?1,')
_NOT_A_NUMBER = re.compile(rb'("(?:[^"\\]|\\.)*+")|NaN|-?Infinity')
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


def entries(source: Source, only: re.Pattern[bytes] | None = None) -> Iterator[Entry]:
    """A half-written line is noted, and other damage refused. `only` is for a quiet search of some lines."""
    with source.open() as file:
        head = list(islice(filter(bytes.strip, iter(lambda: file.readline(_CHUNK), b"")), 2))
        file.seek(0)
        if head and b"\0" in head[0][:4]:
            raise BadInput(f"{source.shown}:1: {_NOT_UTF8}")
        if head and _spread(head[0].removeprefix(_BOM).strip(), b"".join(head[1:])):
            yield from _documents(file, source.shown)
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
            if torn and not only:
                say(f"{source.shown}:{number}: left out a half-written record.")
            for value in values:
                if isinstance(value, list):
                    yield from (Entry(number, at, item) for at, item in enumerate(value, 1))
                else:
                    yield Entry(number, None, value)


def _spread(first: bytes, second: bytes) -> bool:
    """Whether the file has to be read as documents, because a line is not a unit of it."""
    indented = first.startswith(b"{") and second[:1] in (b" ", b"\t", b'"')
    return (indented or first.startswith(b"[")) and isinstance(parsed(first.decode(errors="replace")), str)


def _line(line: bytes) -> tuple[list[Any], bool]:
    """Its values, and whether a part was half-written."""
    try:
        return [file_json(line, True, MAX_DEPTH)], False
    except BadJson as error:
        if not error.malformed:
            raise
        fault = error
    if b"\r" in line:
        raise ValueError("lines end in a carriage return alone. Save the file with LF or CRLF.")
    # The next writer goes on where a killed one stopped, on the same line.
    cut = fault.cut and line.startswith((b"{", b"["))
    ours = [found.start() for found in _OURS.finditer(line, 1)][-1:]
    alike = [] if cut else [line.rfind(opening) for opening in _OPENING.findall(line[:100])[:1]]
    for start in (*ours, *alike):
        if start > 0 and (last := _whole(line[start:])):
            first = _whole(line[:start])
            return [*first, *last], not first
    if cut or ours:
        return [], True
    raise ValueError(_cause(line, f"{fault}. Mend or delete this line."))


def _whole(data: bytes) -> list[Any]:
    """Its one value, or none if it is not JSON."""
    try:
        return [file_json(data, True, MAX_DEPTH)]
    except BadJson as error:
        if error.malformed:
            return []
        raise


def _cause(line: bytes, otherwise: str) -> str:
    text = line.decode(errors="replace")
    return CONFLICT if text.startswith(CONFLICT_MARKERS) else _NOT_UTF8 if "\ufffd" in text else otherwise


def _documents(file: IO[bytes], name: str) -> Iterator[Entry]:
    """Holds one value at a time, or one item of an array."""
    lines = _Lines(file)
    events = ijson.basic_parse(lines, multiple_values=True)
    try:
        for event, value in events:
            line = lines.number
            if event != "start_array":
                yield Entry(line, None, _value(event, value, events, 0))
                lines.size = lines.parts = 0
                continue
            for item, (kind, first) in enumerate(iter(events.__next__, ("end_array", None)), 1):
                yield Entry(line, item, _value(kind, first, events, 1))
                lines.size = lines.parts = 0
    except ijson.JSONError as error:
        cause = "not valid JSON" + "; was the file cut off?" * ("premature EOF" in str(error))
        raise BadInput(f"{name}:{lines.number}: {_cause(lines.last, cause)}") from None
    except ValueError as error:
        raise BadInput(f"{name}:{lines.number}: {error}") from None


def _value(event: str, value: Any, events: Iterator[tuple[str, Any]], depth: int) -> Any:
    """The value that begins with this event. The library's own builder lets a repeated key pass."""
    if depth > MAX_DEPTH:
        raise ValueError(too_deep(MAX_DEPTH))
    if event == "start_array":
        return [_value(*each, events, depth + 1) for each in iter(events.__next__, ("end_array", None))]
    if event != "start_map":
        return float(value) if isinstance(value, Decimal) else value
    members = {}
    for _, key in iter(events.__next__, ("end_map", None)):
        if key in members:
            raise ValueError(f"the key {key!r} is given twice")
        members[key] = _value(*next(events), events, depth + 1)
    return members


class _Lines:
    """Feeds the parser a line at a time, so that a value and a fault can be given their line."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.last = file, b"\n"
        # The size and the parts are those of the value that is being read.
        self.number = self.size = self.parts = 0

    def read(self, wanted: int) -> bytes:
        if not wanted or not (piece := self._file.readline(_CHUNK)):
            return b""
        fresh, self.last = self.last.endswith(b"\n"), piece
        self.number += fresh
        self.size, self.parts = self.size + len(piece), self.parts + sum(map(piece.count, b",[{"))
        if self.size > MAX_VALUE or self.parts > MAX_PARTS:
            raise ValueError(_LARGE)
        # Python writes these, and the parser knows no such numbers.
        if fresh and len(piece) < _CHUNK and (b"NaN" in piece or b"Infinity" in piece):
            piece = _NOT_A_NUMBER.sub(lambda found: found[1] or b"null", piece)
        return mended(piece.removeprefix(_BOM))
