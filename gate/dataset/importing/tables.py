"""Reads CSV as spreadsheets save it."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gate.dataset.importing.conversion import Unfit, spelt
from gate.errors import BadInput
from gate.store.decoding import CONFLICT, CONFLICT_MARKERS
from gate.store.files import read_bytes, read_text
from gate.store.parsing import MAX_LINES

INPUTS = ("input", "question", "prompt", "query", "user_input", "request", "message")
EXPECTED = ("expected", "expected_output", "expected_answer", "answer", "reference", "ground_truth", "ideal")
_HEADER_WITHIN = 20
MAX_COLUMNS = 1000


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: dict[str, list[str]]

    def cells(self, place: str) -> dict[str, str]:
        row = self.rows[place]
        names = self.header + [""] * len(row)
        if any(cell.strip() and not name for name, cell in zip(names, row, strict=False)):
            raise Unfit("a cell has no heading above it; is a separator in the text not quoted?")
        return {name: cell for name, cell in zip(names, row + [""] * len(self.header), strict=True) if name}


def read_source(name: str) -> str:
    """On Windows, Excel saves a table in code page 1252 or in UTF-16."""
    if not name.lower().endswith((".csv", ".tsv", ".txt")):
        return read_text(Path(name))
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(read_bytes(Path(name)), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def table(text: str, name: str, wanted: Sequence[str] = ()) -> Table:
    """The header is the row, and the separator the one, that gives the most known column names."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    known = {*INPUTS, *EXPECTED, "scenario", "turns", "expected_outcome", *map(spelt, wanted)}
    candidates = []
    for separator in ",;\t|":
        for line, row in islice(_rows(text, name, separator, False), _HEADER_WITHIN):
            names = [spelt(cell) for cell in row if cell.strip()]
            hits = sum(name in known or name.startswith("__expected") for name in names)
            special = any(name.startswith("__expected") for name in names)
            candidates.append(
                ((special, len(names) > 1, hits > 1, hits > 0, -line, len(names)), line, separator)
            )
    if not candidates:
        raise BadInput(f"{name} is empty.")
    _, start, separator = max(candidates)
    (_, first), *rows = [(line, row) for line, row in _rows(text, name, separator, True) if line >= start]
    header = [cell.strip() for cell in first]
    while not header[-1]:
        header.pop()
    if len(header) > MAX_COLUMNS:
        raise BadInput(f"{name}, row {start}: there are more than {MAX_COLUMNS:,} columns. Remove some.")
    names = [spelt(cell) for cell in header if cell]
    if len(set(names)) < len(names):
        raise BadInput(f"{name}, row {start}: two columns have the same heading. Rename one.")
    return Table(header, {f"row {line}": row for line, row in rows if row != first})


def _rows(text: str, name: str, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for row in reader:
            if line > MAX_LINES:
                raise BadInput(f"{name} is longer than the limit of {MAX_LINES:,} rows. Split it.")
            is_marker = len(row) == 1 and row[0].startswith(CONFLICT_MARKERS[0] + " ") and "\n" not in row[0]
            if strict and is_marker:
                raise BadInput(f"{name}, row {line}: {CONFLICT}")
            if any(cell.strip() for cell in row):
                yield line, row
            line += 1
    except csv.Error as error:
        raise BadInput(f"{name}, row {line}: not valid CSV ({error}). Check this row's quotes.") from None
