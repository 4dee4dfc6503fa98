"""No tool fails."""

from typing import Literal

from gate.checks.base import EachCallCheck
from gate.checks.findings import Finding, lacks, tool_error, worst
from gate.checks.scope import Scope


class NoToolErrors(EachCallCheck):
    """No call returned an error."""

    scorer: Literal["no_tool_errors"]

    def examine(self, scope: Scope) -> Finding | None:
        calls = scope.calls(self.among)
        failed = (tool_error(call) for call in calls if call.error)
        unanswered = (lacks("result", call) for call in calls if call.result is None)
        return worst([*failed, scope.unseen(self.among), *unanswered])
