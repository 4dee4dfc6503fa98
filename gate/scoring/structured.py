"""Checks on an answer that is JSON."""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, wraps
from typing import Any, NamedTuple, TypeVar

from gate.records.checks.structured import Json, JsonSchema, JsonValues, OnJson
from gate.records.matching import MISSING, difference
from gate.records.schemas import compile_path, compile_schema
from gate.records.text import clip, load_json, quote
from gate.scoring.findings import NO_ANSWER, Finding
from gate.scoring.scope import Scope

C = TypeVar("C", bound=OnJson)
_FENCE_LABEL = re.compile(r"\A(jsonc?\b|[a-z]+[ \t]*\r?\n)", re.IGNORECASE)


class Violation(NamedTuple):
    reason: str
    signature: str


# A case's checks read the same answer one after another.
@lru_cache(maxsize=2)
def read_json(answer: str, bare: bool = False) -> Any:
    """The answer's JSON, or else that of its first fenced block that has some, or else a Finding."""
    problem = ""
    for text in _candidates(answer, bare):
        try:
            value = load_json(text)
            if "NaN" in text or "Infinity" in text:
                json.dumps(value, allow_nan=False)
        except ValueError as error:
            problem = str(error)
        else:
            return value
    return Finding(
        "invalid_json", f"the answer is not JSON ({problem}): {quote(answer)}", "the answer is not JSON"
    )


def _candidates(answer: str, bare: bool) -> Iterator[str]:
    yield answer
    if not bare:
        yield from (_FENCE_LABEL.sub("", block) for block in answer.split("```")[1::2])


def on_json(scorer: Callable[[C, Any], Finding | None]) -> Callable[[C, Scope], Finding | None]:
    """Gives the scorer the answer's value."""

    @wraps(scorer)
    def parsed(check: C, scope: Scope) -> Finding | None:
        if scope.trace.answer is None:
            return NO_ANSWER
        value = read_json(scope.trace.answer, check.bare)
        return value if isinstance(value, Finding) else scorer(check, value)

    return parsed


@on_json
def parses(check: Json, value: Any) -> None:
    """Reading it was the check."""


@on_json
def json_schema(check: JsonSchema, value: Any) -> Finding | None:
    found = violation(check.source, value)
    return Finding("schema_violation", *found) if found else None


@on_json
def json_values(check: JsonValues, value: Any) -> Finding | None:
    for path, pattern in check.values.items():
        if found := difference(pattern, _at(path, value)):
            missing = found.what.startswith("is missing")
            category, word = ("missing_value", "missing") if missing else ("wrong_value", "wrong")
            reason = str(found._replace(place=(path, *found.place)))
            return Finding(category, reason, f"{word} {_general(path)}")
    return None


def violation(schema: str, value: Any) -> Violation | None:
    from jsonschema.exceptions import best_match

    error = best_match(compile_schema(schema).iter_errors(value))
    if error is None:
        return None
    what = error.message if error.validator == "required" else f"breaks {error.validator or 'the schema'}"
    return Violation(f"{error.json_path}: {clip(error.message)}", f"{_general(error.json_path)}: {what}")


def _at(path: str, value: Any) -> Any:
    """The one value that a plain path names, or the list of those that a wildcard or filter finds."""
    compiled = compile_path(path)
    # The library takes text for a document that it has yet to parse.
    found = compiled.findall(json.dumps(value) if isinstance(value, str) else value)
    return MISSING if not found else found[0] if compiled.singular_query() else found


def _general(path: str) -> str:
    return re.sub(r"\[(-?\d+|\?.*)\]", "[*]", path)
