"""A regular expression on the answer."""

from typing import Literal

from pydantic import Field, field_validator

from gate.checks.base import AnswerCheck
from gate.checks.findings import Finding, forbidden_text, worst
from gate.checks.prose import unmarked
from gate.checks.scope import Scope
from gate.checks.values import search, validate_regex
from gate.store.records import Text
from gate.text import clip, quote


class Regex(AnswerCheck):
    """A regular expression matches somewhere in the answer."""

    scorer: Literal["regex"]
    pattern: Text
    absent: bool = Field(False, description="It must not match, in any turn's answer.")

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        validate_regex(pattern)
        return pattern

    def examine(self, scope: Scope) -> Finding | None:
        earlier = (self.read(turn.trace.answer or "", turn) for turn in scope.turns[:-1] if self.absent)
        return worst([*earlier, super().examine(scope), scope.unheard if self.absent else None])

    def read(self, answer: str, scope: Scope) -> Finding | None:
        found = search(self.pattern, answer) or search(self.pattern, unmarked(answer))
        if self.absent:
            return forbidden_text(clip(found, 120), answer) if found else None
        if found:
            return None
        reason = f"the answer does not match /{clip(self.pattern, 120)}/: {quote(answer)}"
        return Finding("missing_text", reason, "the answer lacks expected text")
