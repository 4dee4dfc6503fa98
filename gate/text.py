"""How values are put into sentences, and made safe to print."""

import json
import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from math import floor, log10
from typing import Any

from pydantic.alias_generators import to_snake

# A result can come from a fork, so any number may be absurd.
_LARGEST = 10**12
_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def clip(text: str, limit: int = 200) -> str:
    """One line of at most `limit` characters."""
    line = " ".join(text[: limit * 20].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def last_error(log: str) -> str:
    """The line that says why a program stopped. Node follows it with a stack and its own version."""
    lines = log.strip().splitlines()
    errors = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b", line)]
    return "".join((errors or lines)[-1:]).strip()


def quote(value: Any, limit: int = 120) -> str:
    return clip(json.dumps(value, ensure_ascii=False, default=str), limit)


def number(value: float, style: str = ",") -> str:
    return format(value, style) if 0 <= value < _LARGEST else "?"


def money(dollars: float) -> str:
    """With two digits that count, however little it is."""
    places = 1 - floor(log10(dollars)) if 1e-12 < dollars < 1 else 2
    return f"${number(dollars, f',.{max(2, places)}f')}"


def count(value: int, noun: str) -> str:
    return f"{number(value)} {noun}{'' if value == 1 else 's'}"


def call_text(name: str, args: Any) -> str:
    if not isinstance(args, dict):
        return f"{name}({'…' if args is None else quote(args)})"
    return f"{name}({', '.join(f'{key}={quote(value, 60)}' for key, value in args.items())})"


@lru_cache(maxsize=1024)
def snake(name: str) -> str:
    """A name in any case style, as the gate spells it. None of its names is long."""
    return to_snake(name.strip()[:100])


def suggest(word: str, known: Iterable[str]) -> str:
    """The tail of a message about a word that is not among the known ones."""
    choices = list(known)
    if close := get_close_matches(snake(word), choices, n=1):
        return f" (did you mean {close[0]!r}?)"
    return f" (known: {', '.join(choices)})" if 0 < len(choices) <= 30 else ""


def visible(text: str) -> str:
    """Spells out the characters that drive a terminal, reorder a line or are illegal in XML."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def plain(text: str) -> str:
    """Text that can neither drive a terminal nor issue a command to a CI runner."""
    text = visible(text)
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", re.sub(r"##(?=(vso)?\[)", "## ", text))
