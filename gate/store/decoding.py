"""Decodes JSON: leniently what agents and models write, and strictly what is kept in files."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from itertools import islice
from typing import Any

import jiter

MAX_DEPTH = 100
# A record that holds such a value can still be stored and read again, which ends at 200 levels.
MAX_AGENT_DEPTH = 180
CONFLICT = "a merge conflict marker; keep the lines of both sides and delete the markers"
CONFLICT_MARKERS = ("<<<<<<<", "=======", ">>>>>>>", "|||||||")
# Each failed attempt costs a pass over the text.
_MOST_ATTEMPTS = 1000
_PLACE = re.compile(r"(.*) at line (\d+) column (\d+)", re.DOTALL)
_ESCAPES = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)
_DIGITS = bytes.maketrans(b"123456789E", b"000000000e")
_OPENING = re.compile(r'\{\s*["}]|\[')


class BadJson(ValueError):
    def __init__(self, cause: str, line: int = 1, malformed: bool = False, cut: bool = False) -> None:
        """`malformed` text is not JSON at all. If it is `cut`, it is the beginning of some."""
        super().__init__(cause)
        self.line, self.malformed, self.cut = line, malformed, cut


def load_json(data: str | bytes) -> Any:
    """What an agent or a model wrote. Characters that UTF-8 cannot hold are replaced."""
    text = data.decode(errors="replace") if isinstance(data, bytes) else data
    return _decode(mended(text.encode(errors="replace")), MAX_AGENT_DEPTH, foreign=True, unique=False)


def file_json(text: str | bytes, foreign: bool = False, depth: int = MAX_DEPTH) -> Any:
    """Refuses a repeated key. Another program's JSON is `foreign`, and may hold NaN and half an emoji."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    value = _decode(mended(data) if foreign else data, depth, foreign, unique=True)
    shape = data.translate(_DIGITS, b"+")
    for leaf in leaves(value) if b"0e000" in shape or b"0" * 200 in shape else ():
        if (type(leaf) is int or (type(leaf) is float and not foreign)) and abs(leaf) > 1.79e308:
            raise BadJson(f"the number {str(leaf)[:40]} is too large")
    return value


def parsed(value: Any) -> Any:
    """Objects and lists are often recorded as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(BadJson):
            return load_json(value)
    return value


def json_within(text: str) -> Iterator[str]:
    """Each object or array that stands among other words. The parts of a broken one do not count."""
    at = 0
    for _ in range(_MOST_ATTEMPTS):
        if not (opening := _OPENING.search(text, at)):
            return
        try:
            at = json.JSONDecoder().raw_decode(text, opening.start())[1]
            yield text[opening.start() : at]
        except json.JSONDecodeError as error:
            at = max(error.pos, opening.start() + 1)
        except (ValueError, RecursionError):
            return


def mended(data: bytes) -> bytes:
    """Half a surrogate pair is legal in JSON, but not in UTF-8."""
    if b"\\ud" in data or b"\\uD" in data:
        return _ESCAPES.sub(lambda found: b"?" if found[1] else found[0], data)
    return data


def leaves(value: Any, keys: bool = False) -> Iterator[Any]:
    """Everything in a value that is not an object or a list."""
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, dict):
            stack += [*(item if keys else ()), *reversed(item.values())]
        elif isinstance(item, list):
            stack += reversed(item)
        else:
            yield item


def deeper(value: Any, limit: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limit):
        members = (item.values() if isinstance(item, dict) else item for item in level)
        if not (level := [item for items in members for item in items if isinstance(item, (dict, list))]):
            return False
    return True


def too_deep(limit: int = MAX_DEPTH) -> str:
    return f"nested more than {limit} levels deep"


def _decode(data: bytes, depth: int, foreign: bool, unique: bool) -> Any:
    try:
        value = jiter.from_json(data, allow_inf_nan=foreign, catch_duplicate_keys=unique, cache_mode="keys")
    except ValueError as error:
        raise _explained(str(error), data, depth) from None
    if data.count(b"{") + data.count(b"[") > depth and deeper(value, depth):
        raise BadJson(too_deep(depth))
    return value


def _explained(said: str, data: bytes, depth: int) -> BadJson:
    found = _PLACE.fullmatch(said)
    cause, line, column = (found[1], int(found[2]), int(found[3])) if found else (said, 1, 1)
    before, rest = (part.decode(errors="replace") for part in _around(data, line, column))
    if cause.startswith("Detected duplicate key"):
        return BadJson(f"the key {cause[24:-1]!r} is given twice", line)
    if cause.startswith("recursion"):
        return BadJson(too_deep(depth), line)
    if cause.startswith("EOF"):
        return BadJson("it ends before its JSON does; was it cut off or wrapped?", line, True, cut=True)
    if (before + rest).startswith(CONFLICT_MARKERS):
        return BadJson(CONFLICT, line)
    if "hex escape" in cause:
        return BadJson("a \\u escape is half of a surrogate pair; was an emoji cut in two?", line, True)
    if rest.startswith(("#", "//", "/*", "```")):
        cause = "JSON has no comments or code fences; delete this one"
    elif rest.startswith(("NaN", "Inf")):
        cause = "NaN and Infinity are not JSON values"
    elif cause == "trailing comma":
        cause = "delete the trailing comma before it"
    return BadJson(f"not valid JSON at column {len(before) + 1}: {cause}", line, malformed=True)


def _around(data: bytes, line: int, column: int) -> tuple[bytes, bytes]:
    """The line up to the fault, and a little of what follows."""
    text, at = next(islice(BytesIO(data), line - 1, None), b""), max(0, column - 1)
    return text[:at], text[at : at + 10]
