"""Scenario and regression-case records, as a .NET harness serialises them."""

from typing import Any

from gate.dataset.importing.conversion import (
    Conversion,
    Draft,
    Fields,
    Unfit,
    exact_call,
    listed,
    record,
    valid,
)
from gate.dataset.importing.documents import embedded

MARKS = {"must_call", "must_not_call", "max_tool_calls", "answer_must_contain", "case_id"}
_READ = " ".join([*MARKS, "name prompt input scorer expected expected_shape"])


def read(records: list[Any], file: str, conversion: Conversion) -> None:
    for number, raw in enumerate(records, 1):
        with conversion.draft(file, f"record {number}") as draft:
            fields = record(raw)
            draft.name = fields.get("name") or fields.get("case_id")
            draft.input = fields.get("prompt") or fields.get("input")
            draft.unread(fields, _READ)
            if calls := [_call(record(call)) for call in listed(fields.get("must_call"))]:
                draft.checks.append({"scorer": "tool_calls", "calls": calls})
            if names := fields.get("must_not_call"):
                draft.checks.append({"scorer": "forbidden_tools", "names": names})
            if (most := fields.get("max_tool_calls")) is not None:
                draft.checks.append({"scorer": "budget", "max_tool_calls": most})
            if (text := fields.get("answer_must_contain")) not in (None, ""):
                draft.checks.append({"scorer": "contains", "value": text})
            _scorer(fields, draft)
            _shape(fields.get("expected_shape"), draft)


def _call(call: Fields) -> Fields:
    if unknown := call.keys() - {"tool", "args_json"}:
        raise Unfit(f"a call has Tool and ArgsJson, not {min(unknown)}")
    args = embedded(call.get("args_json"), "ArgsJson")
    return {"name": call.get("tool")} if args is None else exact_call(call.get("tool"), args)


def _scorer(fields: Fields, draft: Draft) -> None:
    scorer, expected = fields.get("scorer"), fields.get("expected")
    if str(scorer).lower() in ("contains", "equals") and expected is not None:
        draft.checks.append({"scorer": str(scorer).lower(), "value": expected})
        return
    if scorer:
        draft.note("dropped", f"scorer {scorer}: it is your own code; write it as checks")
    if expected is not None:
        draft.note("dropped", "expected: only the scorers contains and equals say how to compare it")


def _shape(shape: Any, draft: Draft) -> None:
    if not shape:
        return
    try:
        schema = embedded(shape, "it")
        if not (isinstance(schema, dict) and schema.keys() & {"$schema", "properties", "required"}):
            raise Unfit("it is not a JSON Schema")
        draft.checks.append(valid({"scorer": "json_schema", "schema": schema, "bare": True}))
    except Unfit as error:
        draft.note("dropped", f"expected_shape: {error}")
