"""Google ADK eval sets, scored by the criteria of the test_config.json beside them."""

from pathlib import Path
from typing import Any

from gate.dataset.importing.conversion import (
    Conversion,
    Draft,
    Fields,
    Files,
    Unfit,
    exact_call,
    listed,
    record,
    reference,
)
from gate.dataset.importing.documents import document
from gate.errors import BadInput
from gate.store.files import read_text

MARKS = {"eval_cases", "eval_set_id", "criteria", "expected_tool_use", "initial_session"}
_PATH, _WORDS, _JUDGED = "tool_trajectory_avg_score", "response_match_score", "final_response_match_v2"
_ORDERS = {"exact": "exact", "in_order": "in_order", "any_order": "any_order"}
_ORDERS |= {str(number): order for number, order in enumerate(list(_ORDERS))}
_READ = "eval_id name conversation data session_input initial_session creation_timestamp"


def read(value: Any, file: str, files: Files, conversion: Conversion) -> None:
    if isinstance(value, dict) and "criteria" in record(value):
        raise BadInput(f"{file} holds criteria and no cases. Import the eval sets beside it, which use it.")
    criteria = _criteria(file, files)
    if isinstance(value, dict) and "query" not in record(value):
        cases = listed(record(value).get("eval_cases"))
    else:
        # The oldest shape is one conversation, a turn to each item.
        items = listed(value)
        cases = items if items and "data" in record(items[0]) else [{"data": items}]
    for number, raw in enumerate(cases, 1):
        with conversion.draft(file, f"case {number}") as draft:
            _case(record(raw), criteria, draft)


def _criteria(file: str, files: Files) -> dict[str, Fields]:
    given: Fields = {_PATH: 1.0, _WORDS: 0.8}
    for config in files.near(file, "test_config.json"):
        given = record(document(read_text(Path(config)), config)).get("criteria") or {}
        if not given or not isinstance(given, dict):
            raise BadInput(f'{config} must have "criteria", as an object.')
    return {
        name: record(rule) if isinstance(rule, dict) else {"threshold": rule} for name, rule in given.items()
    }


def _case(fields: Fields, criteria: dict[str, Fields], draft: Draft) -> None:
    # ADK's converter uses the file's whole path as the id.
    draft.name = (
        str(fields.get("eval_id") or fields.get("name") or "").rpartition("/")[2].removesuffix(".json")
    )
    turns = [_turn(record(turn), draft) for turn in listed(fields.get("conversation") or fields.get("data"))]
    if not turns:
        raise Unfit("it has no conversation, and the gate does not simulate a user")
    draft.unread(fields, _READ)
    if record(fields.get("session_input") or fields.get("initial_session")).get("state"):
        draft.note("dropped", "the session's initial state: the agent starts without it")
    for name in sorted(criteria.keys() - {_PATH, _WORDS, _JUDGED}):
        draft.note("dropped", f"{name}: no check does the same")
    rules = {name: rule for name, rule in criteria.items() if rule.get("threshold") != 0}
    for said, calls, answer in turns:
        checks = _path(calls, rules[_PATH], draft) if _PATH in rules and calls is not None else []
        if answer and (names := sorted(rules.keys() & {_WORDS, _JUDGED})):
            checks.append(reference(answer))
            draft.note(
                "changed", f"{', '.join(names)}: the gate's judge compares each answer, with no threshold"
            )
        draft.turns.append({"input": said, "checks": checks})


def _turn(turn: Fields, draft: Draft) -> tuple[Any, list[tuple[Any, Any]] | None, Any]:
    """What the user says, the calls expected, and the answer expected."""
    if "query" in turn:
        draft.unread(turn, "query expected_tool_use reference expected_intermediate_agent_responses")
        uses = [record(use) for use in listed(turn.get("expected_tool_use"))]
        if any(use.get("mock_tool_output") is not None for use in uses):
            draft.note("dropped", "mock_tool_output: give the case a fake for it")
        calls = [(use.get("tool_name"), use.get("tool_input")) for use in uses]
        return turn["query"], calls if "expected_tool_use" in turn else None, turn.get("reference")
    draft.unread(
        turn, "invocation_id user_content final_response intermediate_data creation_timestamp app_details"
    )
    if any(
        value for part in _parts(turn.get("user_content")) for key, value in part.items() if key != "text"
    ):
        raise Unfit("the user sends something other than text")
    between = record(turn.get("intermediate_data"))
    events = [record(event).get("content") for event in listed(between.get("invocation_events"))]
    made = [part.get("function_call") for content in events for part in _parts(content)]
    uses = [record(use) for use in [*listed(between.get("tool_uses")), *made] if use]
    calls = [(use.get("name"), use.get("args")) for use in uses]
    return _text(turn.get("user_content")), calls, _text(turn.get("final_response"))


def _parts(content: Any) -> list[Fields]:
    return [record(part) for part in listed(record(content).get("parts"))]


def _text(content: Any) -> str:
    return "\n".join(str(part["text"]) for part in _parts(content) if part.get("text")).strip()


def _path(calls: list[tuple[Any, Any]], rule: Fields, draft: Draft) -> list[Fields]:
    if (order := _ORDERS.get(str(rule.get("match_type", "exact")).lower())) is None:
        raise Unfit(f"the match_type {rule['match_type']!r} is not known")
    if rule.get("threshold") != 1:
        draft.note("changed", f"{_PATH} {rule.get('threshold')}: every turn's calls must now match")
    if not calls:
        return [{"scorer": "no_tool_calls"}] if order == "exact" else []
    wanted = [
        {"name": name} if rule.get("ignore_args") else exact_call(name, args or {}) for name, args in calls
    ]
    return [{"scorer": "tool_calls", "order": order, "calls": wanted}]
