"""Reads JSON Lines text, and words what is wrong with it for the person who has to fix it."""

import json
import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NoReturn, TypeVar

from pydantic import ValidationError

from gate.errors import BadInput
from gate.records.base import BadKey, Record, suggest
from gate.records.text import deeper, line_at, load_json

T = TypeVar("T")

MAX_DEPTH = 100
MAX_LINES = 200_000
MAX_LINE = 16 << 20
MAX_PROBLEMS = 100
DEEP = f"nested more than {MAX_DEPTH} levels deep"
CONFLICT = "a merge conflict marker; keep the lines of both sides and delete the markers"
CONFLICT_MARKERS = ("<<<<<<<", "=======", ">>>>>>>", "|||||||")
_ARRAY = "this is a JSON array, but JSON Lines has one object a line (`jq -c '.[]'` converts)"
_SPREAD = "this object is spread over several lines, but JSON Lines has one a line (`jq -c .` converts)"
_LINE = re.compile(r"\ufeff?([^\r\n]*)(?:\r\n?|\n|\Z)")


@dataclass(frozen=True)
class Problem:
    line: int
    message: str


def numbered(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank. Files joined with `cat` have a byte-order mark in the middle."""
    for number, found in enumerate(_LINE.finditer(text), 1):
        if line := found[1].strip():
            yield number, line


def read_lines(text: str, name: str, read: Callable[[int, str], T]) -> dict[int, T]:
    """What `read` makes of each line. Raises BadInput with the lines for which it raised ValueError."""
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise BadInput(f"{name} is longer than the limit of {MAX_LINES:,} lines. Split it.")
    values, problems = {}, list[Problem]()
    for number, line in numbered(text):
        if line[0] == "[" or line == "{":
            refuse(name, [*problems, Problem(number, _SPREAD if line == "{" else _ARRAY)])
        try:
            values[number] = read(number, line)
        except ValueError as error:
            if not problems and _goes_on(line, text):
                refuse(name, [Problem(number, _SPREAD)])
            problems += [Problem(number, sentence) for sentence in explain(error)]
        if len(problems) > MAX_PROBLEMS:
            refuse(name, problems)
    if problems:
        raise BadLines(name, problems)
    return values


def _goes_on(line: str, text: str) -> bool:
    """Whether the line opens an object that a later one closes."""
    start = text.find(line)
    try:
        return line[0] == "{" and "\n" in text[start : json.JSONDecoder().raw_decode(text, start)[1]]
    except (ValueError, RecursionError):
        return False


def read_records(text: str, name: str, make: Callable[[dict[str, Any]], T]) -> list[T]:
    return list(read_lines(text, name, lambda _, line: make(json_object(line))).values())


def salvage(text: str, read: Callable[[str], T]) -> dict[int, T]:
    """The valid lines of an earlier revision, which nobody can repair any more."""
    values = {}
    for number, line in numbered(text):
        try:
            values[number] = read(line)
        except ValueError:
            continue
    return values


class BadLines(BadInput):
    """Every problem of a file that was read to its end."""

    def __init__(self, name: str, problems: list[Problem]) -> None:
        super().__init__(_listing(name, problems))
        self.problems = problems


def refuse(name: str, problems: Iterable[Problem]) -> NoReturn:
    raise BadInput(_listing(name, problems))


def _listing(name: str, problems: Iterable[Problem]) -> str:
    ordered = sorted(islice(problems, MAX_PROBLEMS + 1), key=lambda problem: problem.line)
    lines = [f"{name}:{problem.line}: {problem.message[:1000]}" for problem in ordered[:MAX_PROBLEMS]]
    return "\n".join(lines + [f"{name}: there is more; mend these first."] * (len(ordered) > MAX_PROBLEMS))


def explain(error: ValueError) -> list[str]:
    """One sentence for each thing that was refused."""
    return [sentence for _, sentence in placed(error)]


def placed(error: ValueError) -> list[tuple[tuple[int | str, ...], str]]:
    """Each sentence, after the keys and indices that lead to its cause. No value is quoted."""
    if not isinstance(error, ValidationError):
        return [((), str(error))]
    if error.error_count() > 100 * MAX_PROBLEMS:
        return [((), f"{error.error_count():,} values are wrong; is this the right file?")]
    sentences = []
    for item in error.errors(include_url=False, include_input=False)[: MAX_PROBLEMS + 1]:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in item["loc"])
        context = item.get("ctx", {})
        match item["type"]:
            case "missing":
                message = "is required"
            case "too_short" | "string_too_short":
                message = "must not be empty"
            case "extra_forbidden":
                # The error does not say which record it is about.
                names = sorted({name for record in Record.__subclasses__() for name in record.model_fields})
                message = f"unknown key{suggest(str(item['loc'][-1]), names)}"
            case "date_from_datetime_parsing" | "date_parsing":
                message = "write the date as year-month-day, such as 2030-01-31"
            case "model_type" | "model_attributes_type" | "dict_type":
                message = "must be an object, in braces"
            case "too_long":
                message = f"may have at most {context['max_length']:,} items"
            case "union_tag_invalid":
                known = context["expected_tags"].replace("'", "").split(", ")
                message = f"unknown scorer {context['tag']!r}{suggest(context['tag'], known)}"
            case "union_tag_not_found":
                message = 'must be an object with a "scorer"'
            case _:
                message = item["msg"].removeprefix("Value error, ")
        key = (cause.key,) if isinstance(cause := context.get("error"), BadKey) else ()
        sentences.append(
            ((*item["loc"], *key), f"{place.removeprefix('.')}: {message}" if place else message)
        )
    return sentences


def json_object(line: str) -> dict[str, Any]:
    """Raises ValueError with the cause."""
    if len(line) > MAX_LINE:
        raise ValueError(f"the line is longer than the limit of {MAX_LINE >> 20} MB")
    try:
        value = _strict(line)
    except json.JSONDecodeError as error:
        raise ValueError(_syntax(error, "line")) from None
    if not isinstance(value, dict):
        raise ValueError("each line must be a JSON object")
    return value


def json_document(text: str, name: str, foreign: bool = False) -> Any:
    """A file that is one value. Another tool's, a `foreign` one, may hold NaN and half an emoji."""
    decode = foreign_json if foreign else _strict
    try:
        return decode(text)
    except json.JSONDecodeError as error:
        refuse(name, [Problem(error.lineno, _syntax(error, "file"))])
    except BadKey as error:
        refuse(name, [Problem(line_of_repeat(text, error.key), str(error))])
    except ValueError as error:
        raise BadInput(f"{name}: {error}") from None


def is_json_lines(text: str) -> bool:
    """Whether an object ends on the first line, and more follows."""
    first = [line for _, line in islice(numbered(text), 2)]
    if len(first) < 2 or first[0][0] + first[0][-1] != "{}":
        return False
    return not first[1].startswith((",", "}", "]"))


def line_of_repeat(text: str, key: str) -> int:
    """The decoder gives no position, so this looks for the shortest start of the text that it refuses."""

    def repeats(length: int) -> bool:
        try:
            _LENIENT.decode(text[:length])
        except ValueError as error:
            return isinstance(error, BadKey)
        return False

    end = bisect_left(range(len(text)), True, key=repeats)
    at = text.rfind(json.dumps(key, ensure_ascii=False), 0, end)
    return line_at(text, end if at < 0 else at)


def _syntax(error: json.JSONDecodeError, unit: str) -> str:
    if error.doc.startswith(CONFLICT_MARKERS, error.pos - error.colno + 1):
        return CONFLICT
    if error.pos >= len(error.doc) or error.msg.startswith("Unterminated"):
        return f"the {unit} ends before its JSON does; was it cut off or wrapped?"
    rest, cause = error.doc[error.pos : error.pos + 3], error.msg
    if rest.startswith(("#", "//", "/*", "```")):
        cause = "JSON has no comments or code fences; delete this one"
    elif rest.startswith(("}", "]")) and error.doc[: error.pos].rstrip().endswith(","):
        cause = "delete the trailing comma before it"
    return f"not valid JSON at column {error.colno}: {cause}"


def _decode(decoder: json.JSONDecoder, text: str, depth: int = MAX_DEPTH) -> Any:
    try:
        value = decoder.decode(text)
        if text.count("{") + text.count("[") > depth and deeper(value, depth):
            raise RecursionError
    except RecursionError:
        raise ValueError(f"nested more than {depth} levels deep") from None
    return value


def _strict(text: str) -> Any:
    value = _decode(_DECODER, text)
    if "\\ud" in text or "\\uD" in text:
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise ValueError("a \\u escape is half of a surrogate pair; was an emoji cut in two?") from None
    return value


def foreign_json(text: str, depth: int = MAX_DEPTH) -> Any:
    """Another program's JSON. Raises BadKey for a repeated key."""
    value = _decode(_LENIENT, text, depth)
    return load_json(text) if "\\ud" in text or "\\uD" in text else value


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise BadKey(key, f"the key {key!r} is given twice")
            seen.add(key)
    return value


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(f"the number {text[:40]} is too large")
    return number


def _integer(text: str) -> int:
    _finite(text)
    return int(text)


_DECODER = json.JSONDecoder(
    object_pairs_hook=_unique, parse_constant=_no_constant, parse_float=_finite, parse_int=_integer
)
_LENIENT = json.JSONDecoder(object_pairs_hook=_unique, parse_int=_integer)
