"""Finds the numbers in prose, whichever marks it uses for decimals and thousands."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from gate.checks.prose import MINUS

_WRITTEN = re.compile(
    rf"({MINUS})?((?:(?<![\w.])\.)?[0-9]+(?:[.,'\u066b\u066c][0-9]+| [0-9]{{3}}(?![0-9]))*+)"
)
# By the decimal mark. India groups by twos above the thousands.
_STYLES = {
    ".": re.compile(r"([0-9]*|[1-9][0-9]{0,2}(?:([,' ])[0-9]{2,3}(?=\2))*[,' ][0-9]{3})(?:\.([0-9]+))?"),
    ",": re.compile(r"([0-9]+|[1-9][0-9]{0,2}([.' ])(?:[0-9]{3}\2)*[0-9]{3})(?:,([0-9]+))?"),
}
_ARABIC = str.maketrans("\u066b\u066c", ".'")
_LONGEST = 100
TOKEN = re.compile(r"[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
# 2nd, 10am, 3-day and 2024-05-20 are numbers, not ids.
_MEASURE = re.compile(r"[0-9]+(?:-[0-9]+)*(?:[A-Za-z]{1,3}|(?:-[A-Za-z]+)+)?")
_LIST_MARK = re.compile(r"(?m)^[ \t#*]{0,12}[0-9]{1,2}[.)](?=\**[ \t])")


class Number(NamedTuple):
    text: str
    # What it is under each decimal mark that it fits.
    values: dict[str, Decimal]
    # What it is if it is several numbers, as in a list or a date.
    parts: list[Decimal]


def numbers(text: str) -> list[Number]:
    """Of a tidy text. Where its other numbers show the decimal mark, 1,234 has only that reading."""
    found = list(_numbers(text))
    marks = {mark for number in found if len(number.values) == 1 for mark in number.values}
    if len(marks) != 1:
        return found
    [mark] = marks
    return [each._replace(values={mark: each.values[mark]}) if each.values else each for each in found]


def _numbers(text: str) -> Iterator[Number]:
    for found in _WRITTEN.finditer(text):
        sign, written = "-" * bool(found[1]), found[2].translate(_ARABIC)
        values = {
            mark: Decimal(f"{sign}0{re.sub('[^0-9]', '', read[1])}.{read[3] or 0}")
            for mark, style in _STYLES.items()
            if len(written) <= _LONGEST and (read := style.fullmatch(written))
        }
        pieces = re.findall(r"[0-9]+" if written.count(".") > 1 else r"[0-9]+(?:\.[0-9]+)?", written)
        # Nobody writes a price with four digits on each side of its comma, but a list of ids may look so.
        listed = not values or " " in written or re.search(r",[0-9]{4}", written)
        parts = [Decimal(piece if at else sign + piece) for at, piece in enumerate(pieces)]
        yield Number(sign + found[2], values, parts if listed else [])


def is_id(token: str) -> bool:
    return not token.isalpha() and any(map(str.isdigit, token)) and not _MEASURE.fullmatch(token)


def without_ids(text: str) -> str:
    return TOKEN.sub(lambda found: " " if is_id(found[0]) else found[0], text)


def without_numbering(text: str) -> str:
    return _LIST_MARK.sub("", text)
