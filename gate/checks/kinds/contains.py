"""Phrases that the answer must hold, or must not."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from gate.checks.base import AnswerCheck, Several, Words
from gate.checks.findings import Finding, forbidden_text, worst
from gate.checks.prose import fold, holds, tidy, unmarked
from gate.checks.scope import Scope
from gate.text import quote

_MARKUP = re.compile(r"[*_`~<\[\]\\]")


class Contains(AnswerCheck):
    """The answer holds, or lacks, some text."""

    scorer: Literal["contains"]
    value: Words | None = Field(None, description="This must appear.")
    all: Several | None = Field(None, description="Each of these must appear.")
    any: Several | None = Field(None, description="At least one of these must appear.")
    none: Several | None = Field(None, description="None of these may appear, in any turn's answer.")
    case_sensitive: bool = False
    whole_words: bool = Field(False, description='With this, "17" is not found in "170" or "17.5".')

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.value or self.all or self.any or self.none):
            raise ValueError("give value, all, any or none")
        return self

    def examine(self, scope: Scope) -> Finding | None:
        answers = [turn.trace.answer or "" for turn in scope.turns] if self.none else []
        said = (
            forbidden_text(quote(part), each) for each in answers for part in self._within(each, self.none)
        )
        return worst([*said, super().examine(scope), scope.unheard if self.none else None])

    def read(self, answer: str, scope: Scope) -> Finding | None:
        required = [*filter(None, [self.value]), *(self.all or [])]
        present = self._within(answer, [*required, *(self.any or [])])
        if missing := [part for part in required if part not in present]:
            absent = " and ".join(map(quote, missing[:5]))
        elif self.any and set(self.any).isdisjoint(present):
            absent = f"any of {quote(self.any)}"
        else:
            return None
        reason = f"the answer lacks {absent}: {quote(answer)}"
        return Finding("missing_text", reason, "the answer lacks expected text")

    def _within(self, answer: str, parts: list[str] | None) -> list[str]:
        plain = tidy if self.case_sensitive else fold
        written, shown = plain(answer), plain(unmarked(answer))
        # A part with marks of its own is looked for as it is written.
        return [
            part
            for part in parts or []
            if holds(shown, plain(part), self.whole_words)
            or (_MARKUP.search(part) and holds(written, plain(part), self.whole_words))
        ]
