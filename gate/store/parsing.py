"""Reads JSON Lines text, and words what is wrong with it for the person who has to fix it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NoReturn, TypeVar

from pydantic import ValidationError

from gate.errors import BadInput
from gate.store.decoding import BadJson, file_json, json_within
from gate.store.records import BadKey, Record
from gate.text import suggest

T = TypeVar("T")

MAX_LINES = 200_000
MAX_LINE = 16 << 20
MAX_PROBLEMS = 100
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
    value = next(json_within(text[text.find(line) :]), "")
    return value.startswith(line) and "\n" in value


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
    if not isinstance(value := file_json(line), dict):
        raise ValueError("each line must be a JSON object")
    return value


def json_document(text: str, name: str, foreign: bool = False) -> Any:
    """A file that is one value."""
    try:
        return file_json(text, foreign)
    except BadJson as error:
        refuse(name, [Problem(error.line, str(error))])


def is_json_lines(text: str) -> bool:
    """Whether an object ends on the first line, and more follows."""
    first = [line for _, line in islice(numbered(text), 2)]
    if len(first) < 2 or first[0][0] + first[0][-1] != "{}":
        return False
    return not first[1].startswith((",", "}", "]"))
