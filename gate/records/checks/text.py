"""Checks on the answer's text."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from gate.records.base import Text
from gate.records.checks.base import BaseCheck, Several, Words
from gate.records.values import validate_regex

Claim = Literal["quotes", "ids", "numbers"]


class Contains(BaseCheck):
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


class Equals(BaseCheck):
    """The answer is this text, apart from space at its ends."""

    scorer: Literal["equals"]
    value: Words
    loose: bool = Field(False, description="Ignore case, spacing, a leading article and a last full stop.")


class Regex(BaseCheck):
    """A regular expression matches somewhere in the answer."""

    scorer: Literal["regex"]
    pattern: Text
    absent: bool = Field(False, description="It must not match, in any turn's answer.")

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        validate_regex(pattern)
        return pattern


class Grounded(BaseCheck):
    """Each quoted title, id and number in the answer is in the input, the prompt or a tool's result."""

    scorer: Literal["grounded"]
    kinds: list[Claim] = Field(["quotes", "ids", "numbers"], min_length=1)
    allow: list[Words] = Field([], description="What the answer may say without a source.")
