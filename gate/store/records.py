"""The bases of every record."""

from pathlib import PurePath
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from gate.text import snake, suggest

T = TypeVar("T")
Text = Annotated[str, Field(min_length=1)]
# A list that may be anyone's work: the first bad item ends its validation.
Many = Annotated[list[T], Field(fail_fast=True)]


class BadKey(ValueError):
    """Carries the key, so that a reader can find its line."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def listed(value: Any) -> Any:
    """One value stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def no_nul(value: T) -> T:
    if isinstance(value, str | PurePath) and "\0" in str(value):
        raise ValueError("must not hold a NUL character")
    return value


class Record(BaseModel):
    # Schemas are built on first use, so a command pays only for the records that it touches.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Typed(Record):
    """A record that people type: keys in any case style, and numbers where text is meant."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _spell_keys(cls, data: Any) -> Any:
        known = cls.__pydantic_fields__
        if not isinstance(data, dict) or data.keys() <= known.keys():
            return data
        names = [field.alias or name for name, field in known.items()]
        spelt: dict[str, Any] = {}
        unknown = []
        for key, value in data.items():
            if (name := snake(key)) in spelt:
                raise BadKey(key, f"the key {name!r} is given twice")
            spelt[name] = value
            if name not in names:
                unknown.append(key)
                if len(unknown) == 5:
                    break
        if unknown:
            said = (f"unknown key {key[:100]!r}{suggest(key, names)}" for key in unknown)
            raise BadKey(unknown[0], "; ".join(said))
        return spelt
