"""What every check has."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator

from gate.records.base import Text, Typed, snake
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


def file_name(name: str) -> str:
    if any(character < " " for character in name):
        raise ValueError("a file's name must not hold control characters; write / between folders")
    if len(name.encode()) > 255:
        raise ValueError("a file's name may take at most 255 bytes")
    return name


class BaseCheck(Typed):
    critical: bool = Field(False, description="One failure of this check turns the gate red.")

    @field_validator("scorer", mode="before", check_fields=False)
    @classmethod
    def _spell_scorer(cls, name: Any) -> Any:
        return snake(name) if isinstance(name, str) else name

    def files(self) -> list[str]:
        """The user's files that decide what this check accepts, relative to where the gate runs."""
        return []
