"""What a scorer returns when a check does not pass."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    category: str
    reason: str
    # Names tools, arguments and fields, but never a value.
    signature: str
    outcome: Literal["fail", "unscored"] = "fail"
    # Where several signatures have one likely cause, that cause.
    cause: str | None = None


def unknown(reason: str) -> Finding:
    """The trace does not hold what the check needs, so it can neither pass nor fail."""
    return Finding("not_observed", reason, "the trace lacks the evidence", "unscored")


def broken(reason: str) -> Finding:
    """The scorer failed, which says nothing about the agent."""
    return Finding("scorer_error", reason, "the scorer failed", "unscored")


def worst(findings: Iterable[Finding | None]) -> Finding | None:
    """A failure that is certain stands, whatever else could not be seen."""
    unscored = None
    for finding in findings:
        if finding and finding.outcome == "fail":
            return finding
        unscored = unscored or finding
    return unscored


NO_ANSWER = unknown("the trace does not record the answer")
