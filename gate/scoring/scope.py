"""The part of a run that a check looks at."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gate.records.traces import Step, ToolCall, Trace
from gate.scoring.findings import Finding, unknown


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

    def calls(self, among: Sequence[str] | None = None, expected: Sequence[str] = ()) -> list[ToolCall]:
        """An answer that was given as a call counts only for a check that names it."""
        if among is not None:
            return [call for call in self.trace.tool_calls if call.name in among]
        return [call for call in self.trace.tool_calls if not call.is_answer or call.name in expected]

    @property
    def unseen(self) -> Finding | None:
        """Set where there may be calls that the trace does not show."""
        return unknown(self.trace.blind) if self.trace.blind else None
