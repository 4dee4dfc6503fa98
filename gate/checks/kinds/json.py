"""The answer is JSON."""

from typing import Any, Literal

from gate.checks.structured import JsonCheck


class Json(JsonCheck):
    """The answer is JSON."""

    scorer: Literal["json"]

    def inspect(self, value: Any) -> None:
        """Reading it was the check."""
