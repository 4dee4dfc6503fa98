"""A number that the answer states in prose."""

from decimal import Decimal
from typing import Literal

from pydantic import Field, NonNegativeFloat

from gate.checks.base import AnswerCheck
from gate.checks.findings import Finding
from gate.checks.numbers import numbers, without_ids, without_numbering
from gate.checks.prose import tidy, unmarked
from gate.checks.scope import Scope
from gate.text import clip, quote


class Number(AnswerCheck):
    """The answer states this number, however it writes decimals and thousands."""

    scorer: Literal["number"]
    value: float
    tolerance: NonNegativeFloat = Field(0, description="How far from the value the number may be.")
    decimal_mark: Literal[".", ","] = Field(".", description="For 1,234 or 1.234, where nothing else tells.")

    def read(self, answer: str, scope: Scope) -> Finding | None:
        stated = numbers(without_ids(tidy(unmarked(without_numbering(answer)))))
        wanted, tolerance = Decimal(str(self.value)), Decimal(str(self.tolerance))
        for number in stated:
            usual = [number.values[self.decimal_mark]] if self.decimal_mark in number.values else []
            readings = [*(usual or number.values.values()), *number.parts]
            if any(abs(value - wanted) <= tolerance for value in readings):
                return None
        found = clip("; ".join(number.text for number in stated[:8])) or "no number"
        reason = f"expected the number {wanted.normalize():f}, but the answer has {found}: {quote(answer)}"
        return Finding("wrong_number", reason, "the answer lacks the expected number")
