"""What the user's own function is given, and what its reply means."""

from typing import Any

from gate.records.checks.run import Python
from gate.records.text import as_text, clip, quote
from gate.scoring.findings import Finding, broken, unknown
from gate.scoring.scope import Scope


def arguments(check: Python, scope: Scope) -> list[Any]:
    run = scope.trace.model_dump(mode="json", exclude={"log"})
    # An empty list would let a function pass a run whose calls were not seen.
    run["tool_calls"] = None if run["blind"] else [step for step in run["steps"] if step["kind"] == "tool"]
    return [run] if check.args is None else [run, check.args]


def read_reply(check: Python, reply: Any) -> Finding | None:
    fields = {"pass": reply} if isinstance(reply, bool) else reply if isinstance(reply, dict) else {}
    passed, reason = fields.get("pass", ""), clip(as_text(fields.get("reason") or ""), 500)
    if passed is True:
        return None
    if passed is False:
        signature = f"{check.function} failed the run"
        return Finding("custom_check", reason or signature, signature)
    if passed is None:
        return unknown(reason or f"{check.function} could not tell")
    wanted = 'True, False or {"pass": ..., "reason": ...}'
    return broken(f"{check.function} returned {quote(reply)}, but must return {wanted}")
