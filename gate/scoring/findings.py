"""What a scorer returns when a check does not pass."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    category: str
    reason: str
    outcome: Literal["fail", "unscored"] = "fail"


def unknown(reason: str) -> Finding:
    """The trace does not hold what the check needs, so it can neither pass nor fail."""
    return Finding("not_observed", reason, "unscored")
