"""The part of a run that a check looks at."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gate.checks.findings import NO_ANSWER, Finding, unknown
from gate.trace.gaps import missed_calls, suspected_calls
from gate.trace.traces import Step, ToolCall, Trace


@dataclass
class Scope:
    trace: Trace
    # For one turn of a conversation: the steps and inputs of the turns before it.
    earlier: Sequence[Step] = ()
    earlier_inputs: Sequence[Any] = ()

    @cached_property
    def turns(self) -> list["Scope"]:
        whole = self.trace
        return [
            Scope(whole.turn(at), whole.steps[: turn.first_step], [turn.input for turn in whole.turns[:at]])
            for at, turn in enumerate(whole.turns)
        ] or [Scope(whole, self.earlier, self.earlier_inputs)]

    @property
    def unheard(self) -> Finding | None:
        """Set where some turn's answer was not recorded."""
        return NO_ANSWER if any(turn.trace.answer is None for turn in self.turns) else None

    def calls(self, among: Sequence[str] | None = None, expected: Sequence[str] = ()) -> list[ToolCall]:
        """An answer given as a call, or a call inside a tool, counts only for a check that names it."""
        calls = self.trace.tool_calls
        if among is not None:
            return [call for call in calls if call.name in among]
        return [
            call for call in calls if call.name in expected or not (call.is_answer or call.purpose == "inner")
        ]

    def unseen(self, names: Sequence[str] | None = None, banned: bool = False) -> Finding | None:
        """Set where calls to these tools, or to any, may be missing. For a ban, suspicion is enough."""
        gap = missed_calls(self.trace, names) or (suspected_calls(self.trace, names) if banned else None)
        return unknown(gap) if gap else None
