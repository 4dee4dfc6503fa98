"""Reads JSON Lines text, and words what is wrong with it for the person who has to fix it."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

from pydantic import ValidationError

from gate.errors import BadInput
from gate.records.base import suggest

MAX_DEPTH = 100
_CONFLICT_MARKERS = ("<<<<<<<", "=======", ">>>>>>>", "|||||||")


@dataclass(frozen=True)
class Problem:
    line: int
    message: str


def json_lines(lines: Iterable[str]) -> Iterator[tuple[int, dict[str, Any]] | Problem]:
    """Each line's number and object, or what is wrong with it."""
    for number, line in enumerate(lines, 1):
        text = line.strip()
        if not text:
            continue
        if text[0] == "[" or text == "{":
            shape = "a JSON array" if text[0] == "[" else "an object spread over several lines"
            fix = "jq -c '.[]'" if text[0] == "[" else "jq -c ."
            yield Problem(number, f"this is {shape}, but JSON Lines has one object a line (`{fix}` converts)")
            return
        try:
            yield number, _object(text)
        except ValueError as error:
            yield Problem(number, str(error))


def refuse(name: str, problems: list[Problem]) -> NoReturn:
    ordered = sorted(problems, key=lambda problem: problem.line)
    raise BadInput("\n".join(f"{name}:{problem.line}: {problem.message}" for problem in ordered))


def explain(error: ValidationError) -> list[str]:
    """One sentence for each thing that pydantic refused."""
    sentences = []
    for item in error.errors():
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in item["loc"])
        context = item.get("ctx", {})
        match item["type"]:
            case "missing":
                message = "is required"
            case "too_short" | "string_too_short":
                message = "must not be empty"
            case "union_tag_invalid":
                known = context["expected_tags"].replace("'", "").split(", ")
                message = f"unknown scorer {context['tag']!r}{suggest(context['tag'], known)}"
            case "union_tag_not_found":
                message = 'must be an object with a "scorer"'
            case _:
                message = item["msg"].removeprefix("Value error, ")
        sentences.append(f"{place.removeprefix('.')}: {message}" if place else message)
    return sentences


def _object(text: str) -> dict[str, Any]:
    if text.startswith(_CONFLICT_MARKERS):
        raise ValueError("a merge conflict marker; keep the lines of both sides and delete the markers")
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep") from None
    except json.JSONDecodeError as error:
        if error.pos >= len(text) or error.msg.startswith("Unterminated"):
            raise ValueError("the line ends before its JSON does; was it cut off or wrapped?") from None
        raise ValueError(f"not valid JSON at column {error.colno}: {error.msg}") from None
    if not isinstance(value, dict):
        raise ValueError("each line must be a JSON object")
    if text.count("{") + text.count("[") > MAX_DEPTH and _deeper(value, MAX_DEPTH):
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep")
    if "\\ud" in text or "\\uD" in text:
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise ValueError("a \\u escape is half of a surrogate pair; was an emoji cut in two?") from None
    return value


def _deeper(value: Any, limit: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return limit == 0 or any(_deeper(item, limit - 1) for item in items)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {key!r} is given twice")
            seen.add(key)
    return value


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(f"the number {text[:40]} is too large")
    return number


_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_no_constant, parse_float=_finite)
