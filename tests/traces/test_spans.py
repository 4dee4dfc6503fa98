import json
import random
from pathlib import Path

import pytest

from gate.trace.files import read_traces

EXPORTS = Path(__file__).with_name("exports")
WITH_CONTENT = """openai-v2-events openai-v2-latest openinference openllmetry pydantic-ai-console
pydantic-ai-and-openinference openllmetry-ollama""".split()  # noqa: SIM905


def span(id, start, end, operation, parent=None, scope="a", **more):
    attributes = {"gen_ai.operation.name": operation, "gen_ai.tool.name": "orders"}
    place = {"trace_id": "t", "span_id": id, "parent_span_id": parent, "scope": {"name": scope}}
    return {
        **place,
        "name": operation,
        "start_time": start,
        "end_time": end,
        "attributes": attributes,
        **more,
    }


@pytest.mark.parametrize("name", WITH_CONTENT)
def test_real_instrumentations_give_the_same_run(name):
    [trace] = read_traces([EXPORTS / name])
    assert (trace.input, trace.answer, trace.blind) == ("Where is order 1043?", "Your order: shipped", None)
    assert ([step.kind for step in trace.steps], trace.tokens) == (["model", "tool", "model"], 50)
    [call] = trace.tool_calls
    assert (call.name, call.args, call.result) == ("get_order_status", {"order_id": 1043}, "shipped")


def test_content_that_was_not_recorded_is_unknown():
    [trace] = read_traces([EXPORTS / "openai-v2-no-content"])
    assert (trace.input, trace.answer, trace.tokens, bool(trace.blind)) == (None, None, 50, True)
    assert all(call.args is None and call.result is None for call in trace.tool_calls)


@pytest.mark.parametrize("name", ["openai-v2-events", "pydantic-ai-and-openinference"])
def test_order_and_repeats_of_lines_do_not_matter(read, name):
    lines = [
        json.loads(line) for file in (EXPORTS / name).iterdir() for line in file.read_text().splitlines()
    ]
    for seed in range(5):
        assert read(*random.Random(seed).sample(lines * 2, len(lines) * 2)) == list(
            read_traces([EXPORTS / name])
        )


@pytest.mark.parametrize("operation", ["chat", "execute_tool"])
def test_layers_count_once_and_parallel_calls_and_retries_do_not(read, operation):
    def steps(*spans):
        return len(read(*spans)[0].steps)

    outer = span("1", 1, 9, operation)
    assert steps(outer, span("2", 2, 8, operation, "1")) == 1
    assert steps(outer, span("2", 2, 8, operation, scope="b")) == 1
    assert steps(outer, span("2", 2, 8, operation)) == 2
    assert steps(outer, span("2", 2, 3, operation, "1"), span("3", 4, 5, operation, "1")) == 2


def test_an_error_ends_the_run_only_at_its_top(read):
    failed = {"status": {"code": 2, "message": "boom"}}
    [handled] = read(span("1", 1, 9, "invoke_agent"), span("2", 2, 3, "execute_tool", "1", **failed))
    assert (handled.error, handled.tool_calls[0].error) == (None, True)
    assert read(span("1", 1, 9, "invoke_agent", **failed))[0].error.message == "boom"


def test_spans_of_other_software_are_left_out_aloud(read, capsys):
    assert read(span("1", 1, 2, "GET", attributes={})) == []
    assert "Left out 1 trace" in capsys.readouterr().err


def test_earlier_turns_are_history_and_later_ones_are_turns(read):
    talk = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate("abcd")]
    calls = [span(str(at), at, at + 1, "chat") for at in (1, 3)]
    for at, call in zip((1, 3), calls, strict=True):
        call["attributes"] |= {"gen_ai.input.messages": talk[:at], "gen_ai.output.messages": [talk[at]]}
    [whole], [last] = read(*calls), read(calls[1])
    assert [(t.input, t.answer, t.first_step) for t in whole.turns] == [("a", "b", 0), ("c", "d", 1)]
    assert (last.input, last.answer, last.turns) == (talk[:3], "d", [])
