"""What every check has."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from gate.records.base import Text, Typed
from gate.records.matching import validate_pattern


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


class BaseCheck(Typed):
    critical: bool = Field(False, description="One failure of this check turns the gate red.")

    def files(self) -> list[str]:
        """The user's files that decide what this check accepts, relative to where the gate runs."""
        return []
