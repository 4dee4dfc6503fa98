"""What a check finds, and the score that is kept of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from gate.checks.prose import tidy
from gate.store.records import Record
from gate.text import call_text, quote
from gate.trace.traces import ToolCall, Trace

Outcome = Literal["pass", "fail", "unscored"]
Aspect = Literal["outcome", "path", "cost"]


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


def no_answer(trace: Trace) -> Finding | None:
    """Saying nothing would otherwise pass every check on what an answer must not say."""
    if trace.answer is None:
        return NO_ANSWER
    if tidy(trace.answer[:1000]) or tidy(trace.answer):
        return None
    thought = ", apart from its thinking" * bool(trace.verbatim)
    return Finding("empty_answer", f"the answer is empty{thought}", "the answer is empty")


def lacks(part: str, call: ToolCall) -> Finding:
    return unknown(f"the trace does not record the {part} of {call.name}")


def tool_error(call: ToolCall) -> Finding:
    reason = f"{call_text(call.name, call.args)} returned an error: {quote(call.result)}"
    return Finding("tool_error", reason, f"{call.name} returned an error")


def not_an_object(call: ToolCall) -> Finding:
    reason = f"the arguments of {call.name} are not a JSON object: {quote(call.args)}"
    return Finding("invalid_arguments", reason, f"{call.name}: the arguments are not an object")


def forbidden_text(part: str, answer: str) -> Finding:
    reason = f"the answer holds {part}, which is forbidden: {quote(answer)}"
    return Finding("forbidden_text", reason, "the answer holds forbidden text")


class Score(Record):
    scorer: str
    outcome: Outcome
    aspect: Aspect = "outcome"
    # The kind of failure, from a short fixed list, and what a person needs in order to act on it.
    category: str | None = None
    reason: str | None = None
    # The cause without this case's values, so that failures of different cases can be grouped.
    signature: str | None = None
    cause: str | None = None
    critical: bool = False
    # From 1, for a check on one turn.
    turn: int | None = None
    # It does not count: its judge is untrusted, or a person has overruled it.
    advice: bool = False
    # A judge's.
    rubric: str | None = None
    reasoning: str | None = None
    raw: str | None = None
    probability: float | None = None

    @property
    def root(self) -> str:
        """Equal for failures that probably have one cause."""
        return self.cause or self.signature or self.category or self.scorer
