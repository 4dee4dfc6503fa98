"""What marks a production trace as worth a look, where nobody has said what to expect of it."""

from typing import Any

from gate.checks.scores import Score
from gate.text import clip
from gate.trace.traces import Trace


def flag_checks(max_steps: int) -> list[dict[str, Any]]:
    """In the order of their worth as a cause: an error leads to repeats, and repeats to an overrun."""
    return [
        {"scorer": "no_tool_errors"},
        {"scorer": "no_repeated_calls"},
        {"scorer": "budget", "max_steps": max_steps},
    ]


def complaint(trace: Trace) -> Score | None:
    if trace.feedback is None or trace.feedback.good is not False:
        return None
    calls = trace.tool_calls
    after = (
        f"after {calls[-1].name}"
        if calls
        else "on a run that was not traced"
        if trace.blind
        else "with no tool call"
    )
    said = f" ({trace.feedback.comment})" if trace.feedback.comment else ""
    said += f" on the answer {trace.answer!r}" if trace.answer else ""
    return Score(
        scorer="feedback",
        outcome="fail",
        category="negative_feedback",
        reason=clip(f"negative feedback{said}"),
        signature=f"negative feedback {after}",
    )
