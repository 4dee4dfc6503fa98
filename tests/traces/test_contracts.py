"""What each convention's own text or source says that a span may hold."""

import json

import pytest

from gate.errors import BadInput

ASK = {"role": "user", "parts": [{"type": "text", "content": "Where is 7?"}]}
CALL = {"id": "c", "function": {"name": "orders", "arguments": '{"id": 7}'}}
OPERATION, KIND = "gen_ai.operation.name", "openinference.span.kind"


def span(id, attributes, parent=None, start=1, end=9, **more):
    ids = {"trace_id": "t", "span_id": id, "parent_span_id": parent}
    return {**ids, "name": id, "start_time": start, "end_time": end, "attributes": attributes, **more}


def words(text):
    return {"type": "text", "content": text}


def chat(*replies):
    messages = [{"role": "assistant", "parts": parts} for parts in replies]
    return {OPERATION: "chat", "gen_ai.input.messages": [ASK], "gen_ai.output.messages": json.dumps(messages)}


def flat(prefix, value):
    if not isinstance(value, dict | list):
        return {prefix: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, item in items for key, leaf in flat(f"{prefix}.{name}", item).items()}


def calls(trace):
    return [(call.name, call.args, call.result) for call in trace.tool_calls]


def test_candidates_are_not_joined(read):
    [trace] = read(span("m", chat([words("A")], [words("B")]) | {"gen_ai.request.choice.count": 2}))
    assert trace.answer == "A"
    both = flat("llm.output_messages", [{"message": {"content": text}} for text in "AB"])
    assert read(span("m", {KIND: "LLM", "llm.invocation_parameters": '{"n": 2}'} | both))[0].answer == "A"
    events = [{"name": "gen_ai.choice", "attributes": {"index": n, "message": "AB"[n]}} for n in (1, 0)]
    assert read(span("m", {OPERATION: "chat"}, events=events))[0].answer == "A"


def test_a_call_beside_the_message_of_a_choice(read):
    body = {"index": 0, "finish_reason": "tool_calls", "message": {"content": "Wait."}, "tool_calls": [CALL]}
    log = {"trace_id": "t", "span_id": "m", "event_name": "gen_ai.choice", "body": body}
    [trace] = read(span("m", {OPERATION: "chat"}), log)
    assert (calls(trace), trace.answer) == ([("orders", {"id": 7}, None)], None)


def test_the_providers_own_calls_are_calls_and_not_words(read):
    parts = [
        {"type": "compaction", "content": "so far"},
        {"type": "server_tool_call", "name": "search", "server_tool_call": {"type": "search", "query": "7"}},
        {"type": "server_tool_call_response", "server_tool_call_response": {"type": "search"}},
        words("Shipped."),
    ]
    [trace] = read(span("m", chat(parts)))
    assert (calls(trace), trace.answer) == ([("search", {"query": "7"}, '{"type": "search"}')], "Shipped.")
    assert [step.kind for step in trace.steps] == ["model", "tool"]


def test_the_providers_own_calls_in_logs(read):
    said = {"type": "text", "text": "Shipped."}
    use = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "7"}}
    found = {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"url": "u"}]}
    item = {"type": "web_search_call", "id": "s", "action": {"query": "7"}}
    blocks, items = read(
        {"messages": [ASK, {"role": "assistant", "content": [use, found, said]}]},
        {"messages": [ASK, item, {"role": "assistant", "content": [said]}]},
    )
    assert (calls(blocks), blocks.answer) == ([("web_search", {"query": "7"}, '[{"url": "u"}]')], "Shipped.")
    assert (calls(items), items.answer) == ([("web_search", {"query": "7"}, None)], "Shipped.")


@pytest.mark.parametrize(
    "found",
    [
        span("m", chat([])),
        span("m", chat() | {"gen_ai.output.messages": '[\n  {\n    "role": "assist'}),
        span("m", chat([words("Wait.")]) | {"gen_ai.response.finish_reasons": ["tool_call"]}),
        span("a", {KIND: "AGENT", "output.value": '{"messages": [{"ro'}),
    ],
)
def test_a_reply_that_is_missing_or_cut_is_unknown(read, found):
    [trace] = read(found)
    assert (trace.answer, bool(trace.blind)) == (None, True)


def test_dropped_attributes_may_have_held_calls(read):
    assert "COUNT_LIMIT" in read(span("m", chat([words("A")]), droppedAttributesCount=3))[0].blind


@pytest.mark.parametrize("aside", [{KIND: "EVALUATOR"}, {KIND: "GUARDRAIL"}, {OPERATION: "guardrail.run"}])
def test_a_judge_or_a_guardrail_does_not_give_the_answer(read, aside):
    own, judge = span("m", chat([words("Shipped.")]), end=2), span("j", chat([words("safe")]), "g", 4, 5)
    assert read(own, span("g", aside, start=3), judge)[0].answer == "Shipped."


@pytest.mark.parametrize("operation", ["embeddings", "retrieval", "update_memory"])
def test_a_failure_beside_the_agent_is_not_its_crash(read, operation):
    failed = span("e", {OPERATION: operation}, "http", 4, status={"code": 2})
    [trace] = read(span("http", {}), span("m", chat([words("Shipped.")]), "http", 2, 3), failed)
    assert (trace.answer, trace.error) == ("Shipped.", None)


def test_an_error_type_marks_a_failure_unless_the_status_is_ok(read):
    tool = {OPERATION: "execute_tool", "error.type": "tool_error"}
    assert [read(span("t", tool, status={"code": n}))[0].tool_calls[0].error for n in (0, 1)] == [True, False]


def test_only_the_label_of_an_evaluation_takes_a_side(read):
    def good(attributes, **more):
        return read(span("a", {KIND: "AGENT"} | attributes, **more))[0].feedback.good

    score = {"gen_ai.evaluation.name": "toxicity", "gen_ai.evaluation.score.value": 0}
    for label, side in ((None, None), ("pass", True)):
        result = score | {"gen_ai.evaluation.score.label": label}
        assert good({}, events=[{"name": "gen_ai.evaluation.result", "attributes": result}]) is side
    assert good(flat("trace.annotations.0.annotation", {"label": "incorrect", "score": 1})) is False


@pytest.mark.parametrize(
    "message",
    [
        {"contents": [{"message_content": {"type": "tool_use"}, "tool_call": CALL}]},
        {"contents": [{"message_content": {"type": "tool_use"}}], "tool_calls": [{"tool_call": CALL}]},
        {"function_call_name": "orders", "function_call_arguments_json": '{"id": 7}', "content": "Wait."},
    ],
)
def test_openinference_has_three_places_for_a_call(read, message):
    [trace] = read(span("m", {KIND: "LLM"} | flat("llm.output_messages.0.message", message)))
    assert calls(trace) == [("orders", {"id": 7}, None)]


def test_openinference_completions(read):
    texts = {"llm.prompts.0.prompt.text": "2+2=", "llm.choices.0.completion.text": "4"}
    [trace] = read(span("m", {KIND: "LLM", "llm.finish_reason": "length"} | texts))
    assert (trace.input, trace.answer, trace.steps[0].finish) == ("2+2=", "4", "length")


def entity(kind, given, returned):
    fields = {"name": "orders", "input": json.dumps(given), "output": json.dumps(returned)}
    return {"traceloop.span.kind": kind} | flat("traceloop.entity", fields)


def test_openllmetrys_decorators_write_json(read):
    [trace] = read(
        span("w", entity("workflow", {"args": ["Où?"], "kwargs": {}}, 'Là,\n"bas"')),
        span("a", entity("tool", {"args": [], "kwargs": {"id": 7}}, "Error: gone"), "w", 2, 3),
        span("b", entity("tool", {"args": [7], "kwargs": {}}, "shipped"), "w", 4, 5),
    )
    assert (trace.input, trace.answer) == ("Où?", 'Là,\n"bas"')
    assert calls(trace) == [("orders", {"id": 7}, "Error: gone"), ("orders", None, "shipped")]
    assert trace.tool_calls[0].error


def test_openllmetrys_langchain_wrappers(read):
    message = {
        "lc": 1,
        "type": "constructor",
        "kwargs": {"type": "tool", "content": "gone", "status": "error"},
    }
    chain = entity("workflow", {"inputs": {"input": "Q"}, "kwargs": {}}, {"outputs": "A", "kwargs": {}})
    tool = entity("tool", {"input_str": "{'id': 7}", "inputs": None}, {"output": message, "kwargs": {}})
    [trace] = read(span("w", chain), span("a", tool, "w", 2, 3))
    assert (trace.input, trace.answer, calls(trace)) == ("Q", "A", [("orders", {"id": 7}, "gone")])
    assert trace.tool_calls[0].error


@pytest.mark.parametrize("said", [{}, {"content": "Let me look."}])
def test_openllmetrys_ollama_spans_have_calls_only_in_the_next_prompt(read, said):
    asked = {"role": "user", "content": "Where is 7?"}
    call = {"role": "assistant", **said, "tool_calls": [CALL["function"]]}
    tools = flat("llm.request.functions.0", {"name": "orders", "parameters": '{"type": "object"}'})

    def turn(at, prompt, reply):
        content = flat("gen_ai.prompt", prompt) | flat("gen_ai.completion.0", {"role": "assistant", **reply})
        return span(str(at), {"llm.request.type": "chat"} | tools | content, None, at, at + 1)

    second = turn(3, [asked, call, {"role": "tool", "content": "shipped"}], {"content": "Shipped."})
    [trace] = read(turn(1, [asked], said), second)
    assert (calls(trace), trace.answer, trace.blind) == ([("orders", {"id": 7}, "shipped")], "Shipped.", None)
    assert trace.steps[0].prompt.tools[0].parameters == {"type": "object"}


def test_an_answer_in_json_stays_whole(read):
    answer = '{"result": "shipped", "sure": true}'
    agent = span("a", {KIND: "AGENT", "output.value": answer})
    assert read(agent, span("m", chat([words(answer)]), "a", 2, 3))[0].answer == answer


def test_otlp_may_hold_metrics_unknown_fields_and_zero_parents(read):
    attributes = [
        {"key": OPERATION, "value": {"stringValue": "chat", "later": 1}},
        {"key": "gen_ai.usage.input_tokens", "value": {"later": 1, "intValue": "5"}},
    ]
    spans = [span("r", [], "0" * 16, status={"code": 2, "message": "boom"}), span("m", attributes, "r", 2)]
    [trace] = read({"resourceMetrics": [{}]}, {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    assert (trace.tokens, trace.error.message) == (5, "boom")


def test_a_collectors_binary_file_is_named(read):
    with pytest.raises(BadInput, match=r"log.jsonl:1: .*`format: json`"):
        read(b"\0\0\0\x05\x28\xb5\x2f\xfd\x04")


def test_a_jaeger_link_is_not_a_parent(read):
    link = {"refType": "FOLLOWS_FROM", "traceID": "other", "spanID": "x"}
    references = [link, {"refType": "CHILD_OF", "traceID": "t", "spanID": "tool"}]
    [trace] = read(
        span("m", chat([words("Shipped.")]), end=2),
        span("tool", {OPERATION: "execute_tool", "error": "true"}, start=3),
        span("inner", chat([words("a summary")]), None, 4, 5, references=references),
    )
    assert (trace.answer, trace.tool_calls[0].error) == ("Shipped.", True)


def test_a_tools_list_is_data_whatever_its_keys(read):
    rows = [{"type": "flight", "id": 1}]
    messages = [ASK, {"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "content": rows}]
    assert read({"messages": messages})[0].tool_calls[0].result == json.dumps(rows)


def test_a_failed_request_is_not_given_the_answer_before_it(read):
    messages = [ASK, {"role": "assistant", "content": "Shipped."}, {"role": "user", "content": "And 8?"}]
    [trace] = read({"request": {"messages": messages}, "response": {"error": {"message": "503"}}})
    assert (trace.input, trace.answer, trace.error.message) == ("And 8?", None, "503")


def test_a_log_with_an_empty_list_is_not_an_empty_export(read):
    assert len(read({"messages": [ASK], "result": []}, {"data": []})) == 1


def test_a_summarys_missing_arguments_are_unknown(read):
    assert calls(read({"OutputText": "A", "ToolCalls": [{"Name": "orders"}]})[0]) == [("orders", None, None)]
