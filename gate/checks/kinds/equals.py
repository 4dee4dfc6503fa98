"""The whole answer is some text."""

from typing import Literal

from pydantic import Field

from gate.checks.base import AnswerCheck, Words
from gate.checks.findings import Finding
from gate.checks.prose import loose, unmarked
from gate.checks.scope import Scope
from gate.text import quote


class Equals(AnswerCheck):
    """The answer is this text, apart from space at its ends."""

    scorer: Literal["equals"]
    value: Words
    loose: bool = Field(
        False, description="Ignore case, spacing, Markdown, a leading article and a last full stop."
    )

    def read(self, answer: str, scope: Scope) -> Finding | None:
        alike = loose(self.value) in (loose(answer), loose(unmarked(answer)))
        if alike if self.loose else answer.strip() == self.value.strip():
            return None
        hint = ' ("loose": true would accept it)' * alike
        reason = f"the answer is {quote(answer)}; expected {quote(self.value)}{hint}"
        return Finding("wrong_text", reason, "the answer is not the expected text")
