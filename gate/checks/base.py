"""What every check has."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator

from gate.checks.findings import Aspect, Finding, no_answer
from gate.checks.matching import validate_pattern
from gate.checks.scope import Scope
from gate.store.records import Text, Typed
from gate.text import snake


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _pattern(value: Any) -> Any:
    validate_pattern(value)
    return value


Words = Annotated[Text, AfterValidator(_not_blank)]
Several = Annotated[list[Words], Field(min_length=1)]
Pattern = Annotated[Any, AfterValidator(_pattern)]
Arguments = Annotated[dict[str, Any], AfterValidator(_pattern)]


def file_name(name: str) -> str:
    if any(character < " " for character in name):
        raise ValueError("a file's name must not hold control characters; write / between folders")
    if len(name.encode()) > 255:
        raise ValueError("a file's name may take at most 255 bytes")
    return name


class Check(Typed):
    scorer: str
    critical: bool = Field(False, description="One failure of this check turns the gate red.")

    @field_validator("scorer", mode="before")
    @classmethod
    def _spell_scorer(cls, name: Any) -> Any:
        return snake(name) if isinstance(name, str) else name

    @property
    def concerns(self) -> Aspect:
        return "outcome"

    def files(self) -> list[str]:
        """The user's files that decide what this check accepts, relative to where the gate runs."""
        return []

    def expectations(self) -> list[str]:
        """What a good run does, for a judge: an agent that rightly declines must not be marked down."""
        return []

    def named_arguments(self) -> list[str]:
        """The arguments of calls whose values it reads."""
        return []

    @property
    def minds_extra_calls(self) -> bool:
        return False


class CodeCheck(Check, ABC):
    """A check that needs nothing but the trace."""

    @abstractmethod
    def examine(self, scope: Scope) -> Finding | None:
        """None is a pass."""

    def with_files(self, root: Path) -> Self:
        """The check with its files read in. Raises BadInput."""
        return self


class AnswerCheck(CodeCheck):
    def examine(self, scope: Scope) -> Finding | None:
        return no_answer(scope.trace) or self.read(scope.trace.answer or "", scope)

    @abstractmethod
    def read(self, answer: str, scope: Scope) -> Finding | None:
        """Looks at an answer that says something."""


class CallCheck(CodeCheck):
    @property
    def concerns(self) -> Aspect:
        return "path"


class EachCallCheck(CallCheck):
    among: Several | None = Field(None, description="Look only at calls to these tools.")
