"""How a trial's process speaks to the gate."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any

from .calls import plain
from .fakes import post


def ask(path: str, value: Any) -> dict[str, Any]:
    return post(os.environ["GATE_FAKES_URL"].removesuffix("/fake") + path, value, plain) or {}


def tell(path: str, value: Any) -> dict[str, Any]:
    """Nobody listens while the agent is being imported."""
    with suppress(OSError, KeyError):
        return ask(path, value)
    return {}


class Unusable(Exception):
    """The agent cannot be run as it is set up, which says nothing of how good it is."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        # Frameworks catch their tools' errors, so the gate hears of it from here.
        tell("/unusable", message)
