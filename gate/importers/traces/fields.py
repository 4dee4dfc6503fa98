"""Reads the fields of records that other programs wrote."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic.alias_generators import to_snake

from gate.records.text import as_text, load_json

Raw = dict[str, Any]
_snake = lru_cache(4096)(to_snake)


def spelt(value: Any) -> Raw:
    """An object with its own keys in snake case. Anything else has no fields."""
    return {_snake(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def first(raw: Mapping[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := raw.get(key)) is not None:
            return value
    return None


def text(value: Any) -> str | None:
    return None if value is None else as_text(value)


def parsed(value: Any) -> Any:
    """Objects and lists are often recorded as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return load_json(value)
        except ValueError:
            pass
    return value
