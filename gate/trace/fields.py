"""Reads the fields of records that other programs wrote."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from gate.store.decoding import parsed
from gate.text import as_text, quote, snake

Raw = dict[str, Any]
_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"')


def spelt(value: Any) -> Raw:
    """An object with its own keys in snake case. Anything else has no fields."""
    return {snake(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def first(raw: Mapping[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := raw.get(key)) is not None:
            return value
    return None


def text(value: Any) -> str | None:
    return None if value is None else as_text(value)


def number(value: Any, key: str) -> float:
    with suppress(ValueError):
        # Far above any time in nanoseconds, and small enough that sums stay finite.
        if abs(found := float(str(value))) < 1e30:
            return found
    raise ValueError(f"{key}: must be a number, not {quote(value, 40)}")


def is_cut(value: str) -> bool:
    """JSON that an exporter's length limit has cut is not something that anyone said."""
    return _OPENING.match(value) is not None and isinstance(parsed(value), str)


def nested(found: Raw, prefix: str) -> list[Raw]:
    """The list that was flattened into keys such as `prefix.0.role`."""
    tree: Raw = {}
    for key, value in found.items():
        if key.startswith(prefix):
            # No convention's keys go this deep.
            *path, leaf = key[len(prefix) :].split(".", 20)
            node = tree
            for part in path:
                if not isinstance(node.get(part), dict):
                    node[part] = {}
                node = node[part]
            node[leaf] = value
    return objects(_lists({key: item for key, item in tree.items() if key.isdecimal()})) if tree else []


def _lists(node: Any) -> Any:
    if not isinstance(node, dict) or not node:
        return node
    if all(key.isdecimal() for key in node):
        return [_lists(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    return {key: _lists(item) for key, item in node.items()}


def objects(value: Any) -> list[Raw]:
    """The objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
