"""Finds the JSON in an answer."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from gate.checks.base import AnswerCheck
from gate.checks.findings import Finding
from gate.checks.scope import Scope
from gate.store.decoding import json_within, load_json
from gate.text import quote

# A block may hold backticks of its own, so what is within it decides where it ends.
_FENCE = re.compile(r"```(?:jsonc?\b|[a-z]+[ \t]*\r?\n)?\s*", re.IGNORECASE)
_MOST_FENCES = 200


class JsonCheck(AnswerCheck):
    bare: bool = Field(False, description="The whole answer must be JSON: a fenced block will not do.")
    in_prose: bool = Field(False, description="An object or a list among other words will do too.")

    @model_validator(mode="after")
    def _looks_in_one_place(self) -> Self:
        if self.bare and self.in_prose:
            raise ValueError("give bare or in_prose, not both")
        return self

    def read(self, answer: str, scope: Scope) -> Finding | None:
        value = read_json(answer, "bare" if self.bare else "prose" if self.in_prose else "fenced")
        return value if isinstance(value, Finding) else self.inspect(value)

    @abstractmethod
    def inspect(self, value: Any) -> Finding | None: ...


# A case's checks read the same answer one after another.
@lru_cache(maxsize=2)
def read_json(answer: str, where: Literal["bare", "fenced", "prose"]) -> Any:
    """The answer's JSON, or else that of its first fenced block, or else the longest in it, or a Finding."""
    problem = ""
    within = sorted(json_within(answer), key=len)[-1:] if where == "prose" else []
    for text in chain([answer], _blocks(answer) if where != "bare" else [], within):
        try:
            value = load_json(text)
            if "NaN" in text or "Infinity" in text:
                json.dumps(value, allow_nan=False)
        except ValueError as error:
            problem = str(error)
        else:
            return value
    hint = ' ("in_prose": true would find it)' if where == "fenced" and any(json_within(answer)) else ""
    reason = f"the answer is not JSON ({problem}){hint}: {quote(answer)}"
    return Finding("invalid_json", reason, "the answer is not JSON")


def _blocks(answer: str) -> Iterator[str]:
    at = 0
    for _ in range(_MOST_FENCES):
        if not (fence := _FENCE.search(answer, at)):
            return
        rest = answer[fence.end() :]
        value = next(json_within(rest), "")
        end = rest.find("```", len(value) if rest.startswith(value) else 0)
        yield rest if end < 0 else rest[:end]
        at = len(answer) if end < 0 else fence.end() + end + 3
