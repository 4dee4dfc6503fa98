"""Vendors' exports, and the ways in which frameworks hide or wrap what they record."""

import json
from pathlib import Path

import pytest

from gate.trace.files import read_traces

EXPORTS = Path(__file__).with_name("exports")
ASKED, SAID = "Where is order 1043?", "Your order: shipped"
CALL = ("get_order_status", {"order_id": 1043}, "shipped")
BEGAN = "2030-01-01T00:00:00Z"


def calls(trace):
    return [(call.name, call.args, call.result) for call in trace.tool_calls]


def span(id, operation, parent=None, **attributes):
    attributes = {key.replace("__", "."): value for key, value in attributes.items()}
    place = {"traceId": "ab", "spanId": id, "parentSpanId": parent, "name": operation}
    return {**place, "attributes": {"gen_ai.operation.name": operation, **attributes}}


def log(id, name, body):
    return {"traceId": "ab", "spanId": id, "eventName": name, "body": body}


@pytest.mark.parametrize("vendor", ["langsmith", "mlflow", "braintrust", "langfuse"])
def test_each_vendors_sdk_gives_the_same_run(vendor):
    [trace] = read_traces([EXPORTS / vendor])
    assert (trace.input, trace.answer, trace.blind, calls(trace)) == (ASKED, SAID, None, [CALL])
    assert ([step.kind for step in trace.steps], trace.tokens) == (["model", "tool", "model"], 50)


LANGFUSE_TOOL = {"id": "o", "traceId": "t", "type": "TOOL", "name": CALL[0], "startTime": BEGAN}
LANGFUSE_TOOL |= {"input": json.dumps(CALL[1]), "output": CALL[2]}
LANGFUSE = {"id": "t", "input": ASKED, "output": SAID, "observations": [LANGFUSE_TOOL]}
LANGSMITH = {"id": "t", "run_type": "chain", "inputs": {"text": ASKED}, "outputs": {"output": SAID}}
LANGSMITH["child_runs"] = [
    {
        "id": "c",
        "run_type": "tool",
        "name": CALL[0],
        "inputs": {"input": str(CALL[1])},
        "outputs": {"output": CALL[2]},
    }
]
PHOENIX = [
    {"context": {"trace_id": "t", "span_id": "a"}, "name": "agent", "span_kind": "AGENT"}
    | {"attributes": {"input": {"value": ASKED}, "output": {"value": SAID}}},
    {"context.trace_id": "t", "context.span_id": "b", "parent_id": "a", "name": CALL[0], "span_kind": "TOOL"}
    | {"attributes.input.value": json.dumps(CALL[1]), "attributes.output.value": CALL[2]},
]


@pytest.mark.parametrize("lines", [[LANGFUSE], [{"data": [LANGFUSE]}], [LANGSMITH], PHOENIX])
def test_what_their_servers_give_is_read(read, lines):
    [trace] = read(*lines)
    assert (trace.input, trace.answer, calls(trace)) == (ASKED, SAID, [CALL])


@pytest.mark.parametrize(
    ("name", "value", "good"),
    [("user-feedback", 0, False), ("thumbs", 1, True), ("user_rating", 1, None), ("toxicity", 1, None)],
)
def test_only_a_users_score_of_a_known_scale_takes_a_side(read, name, value, good):
    score = {"traceId": "t", "name": name, "value": value, "dataType": "NUMERIC"}
    exports = (
        [LANGFUSE | {"scores": [score]}],
        [LANGFUSE, score],
        [LANGSMITH | {"feedback_stats": {name: {"avg": value}}}],
    )
    for lines in exports:
        [trace] = read(*lines)
        assert (trace.feedback and trace.feedback.good) is good


@pytest.mark.parametrize(("response", "args"), [("{}", None), ('{"result": "ok"}', {})])
def test_adks_empty_object_is_no_arguments_only_where_content_is_on(read, response, args):
    content = {"gcp__vertex__agent__tool_call_args": "{}", "gcp__vertex__agent__tool_response": response}
    assert read(span("1", "execute_tool", **content))[0].tool_calls[0].args == args


@pytest.mark.parametrize(
    ("content", "input"),
    [(ASKED, ASKED), ({"role": "user", "parts": [{"text": ASKED}]}, ASKED), ("<elided>", None)],
)
def test_logs_in_the_same_document_as_their_spans(read, content, input):
    spans = [{"scopeSpans": [{"spans": [span("1", "chat")]}]}]
    logs = [{"scopeLogs": [{"logRecords": [log("1", "gen_ai.user.message", {"content": content})]}]}]
    assert read({"resourceSpans": spans, "resourceLogs": logs})[0].input == input


def test_agentcore_with_its_wrappers_and_an_applications_log(read, capsys):
    def record(id, given, returned):
        sides = {"input": ("user", {"content": given}), "output": ("assistant", {"message": returned})}
        return log(
            id, "strands", {key: {"messages": [{"role": r, "content": c}]} for key, (r, c) in sides.items()}
        )

    [trace] = read(
        {"level": "INFO", "message": "starting"},
        span("1", "invoke_agent"),
        span("2", "execute_tool", "1", gen_ai__tool__name=CALL[0], gen_ai__tool__status="error"),
        record("1", json.dumps([{"text": ASKED}]), SAID),
        record("2", json.dumps(CALL[1]), json.dumps([{"text": CALL[2]}])),
    )
    assert (trace.input, trace.answer, calls(trace), trace.tool_calls[0].error) == (ASKED, SAID, [CALL], True)
    assert "Left out 1 line" in capsys.readouterr().err


def test_any_agent(read):
    asks = json.dumps([{"tool.name": CALL[0], "tool.args": json.dumps(CALL[1])}])
    tool = {
        "gen_ai__tool__name": CALL[0],
        "gen_ai__tool__args": json.dumps(CALL[1]),
        "gen_ai__output": CALL[2],
    }
    steps = [
        span("1", "call_llm", gen_ai__output=asks),
        span("2", "execute_tool", **tool),
        span("3", "call_llm", gen_ai__output=SAID),
    ]
    [trace] = read(
        {"spans": [each | {"startTime": at, "endTime": at + 1} for at, each in enumerate(steps, 1)]}
    )
    assert (trace.answer, calls(trace), len(trace.steps)) == (SAID, [CALL], 3)


@pytest.mark.parametrize(
    "printed", ["{'messages': [HumanMessage(content='TRK-1?')]}", "State(question='TRK-1?')"]
)
def test_a_printed_state_is_not_the_answer(read, printed):
    assert read(span("1", "invoke_agent", output__value=printed))[0].answer is None
