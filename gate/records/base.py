"""The bases of every record."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_snake

Text = Annotated[str, Field(min_length=1)]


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
        for key, value in data.items():
            name = to_snake(key)
            if name in spelt:
                raise ValueError(f"the key {name!r} is given twice")
            spelt[name] = value
        if unknown := [key for key in data if to_snake(key) not in names]:
            raise ValueError("; ".join(f"unknown key {key!r}{suggest(key, names)}" for key in unknown))
        return spelt


def suggest(word: str, known: Iterable[str]) -> str:
    """The tail of a message about a word that is not among the known ones."""
    choices = list(known)
    if close := get_close_matches(to_snake(word), choices, n=1):
        return f" (did you mean {close[0]!r}?)"
    return f" (known: {', '.join(choices)})" if 0 < len(choices) <= 30 else ""
