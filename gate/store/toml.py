"""Reads TOML, and finds the line that a message is about."""

import json
import re
import tomllib
from collections.abc import Sequence
from typing import Any

from gate.errors import BadInput
from gate.store.decoding import CONFLICT, CONFLICT_MARKERS, MAX_DEPTH, deeper, too_deep
from gate.store.parsing import Problem, refuse
from gate.text import line_at, snake

_PART = r"""(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')"""
# The parser takes the square of a dotted key's length.
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+{_PART}[ \t]*+){{100}}")
# Strings and comments are matched too, so that nothing in them is taken for a key.
_TOKEN = re.compile(
    r"""#.*|\"{3}(?s:.*?)\"{3}|'{3}(?s:.*?)'{3}|"""
    rf"""(?P<key>{_PART})(?=[ \t]*[=.\]])|"(?:\\.|[^"\\\n])*+"|'[^'\n]*'|[\w-]+"""
)
_AT = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")
_REPEATS = ("Cannot overwrite", "Cannot declare", "Cannot redefine", "Cannot mutate", "Duplicate")


def read_toml(text: str, name: str) -> dict[str, Any]:
    """Values that JSON can carry: dates become text. No message quotes a value, which may be a secret."""
    try:
        if _LONG_KEY.search(text) or deeper(values := tomllib.loads(text), MAX_DEPTH):
            raise RecursionError
        plain = json.dumps(values, allow_nan=False, default=lambda moment: moment.isoformat())
    except tomllib.TOMLDecodeError as error:
        refuse(name, [_problem(text, str(error))])
    except RecursionError:
        raise BadInput(f"{name}: {too_deep()}") from None
    except ValueError:
        found = re.search(r"[=,\[]\s*[+-]?(inf|nan|[\d.]+[eE]\+?\d{3}|\w{300})", text)
        refuse(name, [Problem(line_at(text, found.end() if found else 0), "a number is too large, or nan")])
    return dict(json.loads(plain))


def line_of(text: str, place: Sequence[int | str]) -> int:
    """The line of the last of these keys that is written. An index counts `[[tables]]`."""
    keys = [
        (snake(found["key"].strip("\"'")), found.start()) for found in _TOKEN.finditer(text) if found["key"]
    ]
    at, later = -1, list[int]()
    for part in place:
        if isinstance(part, str):
            later = [start for key, start in keys if key == snake(part) and start > at]
            # A key of the top level is not one that only looks like it, in another table.
            headers = [start for start in later if at < 0 and text[start - 1 : start] == "["]
            at = (headers or later or [at])[0]
        else:
            tables = [
                start for start in later if text.startswith("[[", start - 2) and _ends_header(text, start)
            ]
            at = tables[part] if part < len(tables) else at
    return line_at(text, max(at, 0))


def _ends_header(text: str, start: int) -> bool:
    return "." not in text[start : text.find("]", start)]


def _problem(text: str, said: str) -> Problem:
    lines = text.rstrip().split("\n")
    found = _AT.search(said)
    number = min(int(found[1]), len(lines)) if found and found[1] else len(lines)
    line, cause = lines[number - 1].strip(), _AT.sub("", said)
    if line.startswith(CONFLICT_MARKERS):
        return Problem(number, CONFLICT)
    if cause.startswith(_REPEATS):
        key = re.match(r"\[*([\w.-]+)\s*(=(?!\s*\{)|\])", line)
        return Problem(number, f"{f'the key {key[1]!r}' if key else 'a key'} is given twice; keep one")
    if "\xa0" in line:
        return Problem(number, "not valid TOML: the line has a no-break space; type a plain one")
    hint = {
        "Invalid value": "; text goes in straight quotes",
        "Unescaped '\\' in a string": "; put text with backslashes in 'single quotes'",
        "Invalid hex value": "; put text with backslashes in 'single quotes'",
        "Expected '=' after a key in a key/value pair": '; write key = "value"',
    }
    return Problem(number, f"not valid TOML: {cause}{hint.get(cause, '')}")
