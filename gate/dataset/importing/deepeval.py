"""DeepEval goldens. Their metrics live in test code, so each expectation gets its usual reading."""

from typing import Any

from gate.dataset.importing.conversion import Draft, Fields, Unfit, listed, record, reference
from gate.dataset.importing.documents import embedded

MARKS = {
    "actual_output",
    "retrieval_context",
    "expected_tools",
    "tools_called",
    "expected_outcome",
    "scenario",
}
# Labels, and what an earlier run did.
_INERT = "name comments source_file additional_metadata actual_output tools_called"


def golden(raw: Any, draft: Draft) -> None:
    fields = record(raw)
    draft.name = fields.get("name")
    if fields.keys() & {"scenario", "turns"} and not fields.get("input"):
        _conversation(fields, draft)
        return
    draft.input = fields.get("input")
    draft.unread(fields, f"{_INERT} input expected_output expected_tools")
    if tools := [record(tool) for tool in listed(embedded(fields.get("expected_tools"), "expected_tools"))]:
        calls = [{"name": tool.get("name")} for tool in tools]
        draft.checks.append({"scorer": "tool_calls", "order": "any_order", "calls": calls})
        if any(tool.get(key) for tool in tools for key in ("input_parameters", "input", "output")):
            draft.note("dropped", "expected_tools' arguments and outputs: as by default, only names count")
    if fields.get("expected_output") not in (None, ""):
        draft.checks.append(reference(fields["expected_output"]))
        draft.note("changed", "expected_output: a judge compares the answer with it")


def _conversation(fields: Fields, draft: Draft) -> None:
    turns = [record(turn) for turn in listed(embedded(fields.get("turns"), "turns"))]
    draft.turns = [
        {"input": turn.get("content")} for turn in turns if str(turn.get("role")).strip().lower() == "user"
    ]
    if not draft.turns:
        raise Unfit("it has no user turns, and the gate does not simulate a user")
    draft.description = fields.get("scenario")
    draft.unread(fields, f"{_INERT} scenario turns expected_outcome")
    if len(turns) > len(draft.turns):
        draft.note("changed", "turns: only the user's are replayed, and the agent gives its own replies")
    if outcome := fields.get("expected_outcome"):
        draft.checks.append({"scorer": "judge", "rubric": f"The conversation has this outcome: {outcome}"})
        draft.note("changed", "expected_outcome: a judge decides whether it was reached")
