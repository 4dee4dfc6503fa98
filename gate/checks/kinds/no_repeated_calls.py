"""The agent does not go round in circles."""

import json
from collections.abc import Iterator
from typing import Literal

from gate.checks.base import EachCallCheck
from gate.checks.findings import Finding, lacks, worst
from gate.checks.scope import Scope
from gate.text import call_text
from gate.trace.traces import ToolCall


class NoRepeatedCalls(EachCallCheck):
    """No call is made twice in one turn with the same arguments."""

    scorer: Literal["no_repeated_calls"]

    def examine(self, scope: Scope) -> Finding | None:
        """A user may well ask the same thing again, so each turn starts afresh."""
        repeats = (found for turn in scope.turns for found in _repeats(turn.calls(self.among)))
        return worst(repeats) or scope.unseen(self.among)


def _repeats(calls: list[ToolCall]) -> Iterator[Finding]:
    seen: dict[str, set[str | None]] = {}
    for call in calls:
        before = seen.setdefault(call.name, set())
        args = None if call.args is None else json.dumps(call.args, sort_keys=True)
        if before and (args is None or None in before):
            yield lacks("arguments", call)
        if args is not None and args in before:
            reason = f"called {call_text(call.name, call.args)} more than once"
            yield Finding("repeated_call", reason, f"repeated a call to {call.name}")
        before.add(args)
