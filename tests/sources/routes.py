"""Every way in which a conversation reaches the gate. Each gives a trace for each turn."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from gate import tool, traced
from gate.masking import Secrets
from gate.production.record.turns import TraceLog, Turns
from gate.trace.dialects import DIALECTS
from gate.trace.files import read_traces
from gate.trace.prompts import shortened
from gate.trace.replayed import Played, Watched, read_returned, replayed_trace
from gate.trace.rounds import Made
from gate.trace.traces import ToolCall
from tests.sources.conversations import STYLES, TOOLS

PATHS = {
    "ollama": "/api/chat",
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
}


def _whole(style, reply):
    return {
        "ollama": {"message": reply[0], "done": True},
        "chat": {"choices": [{"message": reply[0], "finish_reason": "stop"}]},
        "responses": {"status": "completed", "output": reply},
        "anthropic": {"content": reply[0].get("content"), "stop_reason": "end_turn"},
    }[style]


def _stream(style, reply):
    if style == "responses":
        done = [{"type": "response.output_item.done", "item": item} for item in reply]
        return [*done, {"type": "response.completed", "response": {"status": "completed"}}]
    if style == "anthropic":
        blocks = enumerate(reply[0]["content"])
        starts = [
            {"type": "content_block_start", "index": at, "content_block": block} for at, block in blocks
        ]
        return [*starts, {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}]
    message = dict(reply[0])
    text, calls = message.pop("content") or "", enumerate(message.pop("tool_calls"))
    deltas = [message, *({"content": piece} for piece in (text if isinstance(text, str) else [text]))]
    deltas += [{"tool_calls": [call | {"index": at}]} for at, call in calls]
    if style == "ollama":
        return [*({"message": delta} for delta in deltas), {"done": True}]
    return [*({"choices": [{"delta": delta}]} for delta in deltas), {"choices": [{"finish_reason": "stop"}]}]


def _model_calls(written, style, streamed=False):
    dialect, offered = DIALECTS[PATHS[style]], [{"name": name} for name in TOOLS]
    for sent, reply in written.exchanges:
        chunks = map(json.dumps, _stream(style, reply) if streamed else [_whole(style, reply)])
        data = "\n".join(f"data: {chunk}\n" if streamed and style != "ollama" else chunk for chunk in chunks)
        body = {"input" if style == "responses" else "messages": sent, "tools": offered}
        yield dialect.read_reply(data.encode()).as_step(prompt=dialect.read_prompt(body))


def _replayed(turns, style, proxy=False, streamed=False, messages=False, fakes=False):
    calls, played = [], []
    for each in turns:
        value = each.messages if messages else each.turn.replies[-1].text
        ran = [Made(ToolCall(name=n, args=args, result=result)) for _, n, args, result in each.turn.calls]
        returned = read_returned(value, each.exchanges[0][0], with_history=not played)
        played.append(Played(each.turn.question, len(calls), 0, returned, ran if fakes else []))
        calls += _model_calls(each, style, streamed) if proxy else []
    watched = Watched(marked=list(TOOLS) if fakes else [])
    return _by_turn([replayed_trace(played, shortened(calls), watched, 0, keep_turns=True)])


def _by_turn(traces):
    return [each for trace in traces for each in [*map(trace.turn, range(len(trace.turns)))] or [trace]]


def _from_a_file(fill):
    def route(turns, style):
        with TemporaryDirectory() as folder:
            fill(turns, style, path := Path(folder, "traces.jsonl"))
            return _by_turn(read_traces([path]))

    return route


@_from_a_file
def logged(turns, style, path):
    path.write_text(json.dumps({"messages": turns[-1].messages}))


@_from_a_file
def recorded(turns, style, path):
    recorder = Turns(TraceLog(path, history=False), patience=60)
    for call in (call for each in turns for call in _model_calls(each, style)):
        recorder.add(recorder.begin(call.prompt.messages, None, None, Secrets({})), call, None)
    recorder.close()


def _decorated(returns_messages, marks_tools):
    @_from_a_file
    def route(turns, style, path):
        @traced(log=path)
        def agent(messages, each):
            for _, name, args, result in each.turn.calls if marks_tools else []:
                tool(name=name)(lambda result=result, /, **args: result)(**args)
            return each.messages if returns_messages else each.turn.replies[-1].text

        for each in turns:
            agent(each.exchanges[0][0], each)

    return route


def _exported(with_tool_spans):
    @_from_a_file
    def route(turns, style, path):
        spans = []
        for each in turns:
            for (sent, reply), said in zip(each.exchanges, each.turn.replies, strict=True):
                content = {"input.messages": json.dumps(sent), "output.messages": json.dumps(reply)}
                spans.append({"operation.name": "chat", **content})
                spans += [
                    {"operation.name": "execute_tool", "tool.name": name, "tool.call.id": id}
                    | {"tool.call.arguments": json.dumps(args), "tool.call.result": result}
                    for id, name, args, result in (said.calls if with_tool_spans else [])
                ]
        lines = (
            {"trace_id": "a1", "span_id": f"{at:04x}", "name": "span", "start_time": at, "end_time": at + 0.5}
            | {"attributes": {f"gen_ai.{key}": value for key, value in span.items()}}
            for at, span in enumerate(spans, 1)
        )
        path.write_text("\n".join(map(json.dumps, lines)))

    return route


def _replay(**sources):
    return lambda turns, style: _replayed(turns, style, **sources)


# Each with the styles that can come by it.
WITH_MESSAGES = {
    "proxy": (_replay(proxy=True), PATHS),
    "proxy, streamed": (_replay(proxy=True, streamed=True), PATHS),
    "proxy and fakes": (_replay(proxy=True, fakes=True), PATHS),
    "proxy, fakes and returned": (_replay(proxy=True, fakes=True, messages=True), PATHS),
    "returned": (_replay(messages=True), STYLES),
    "log": (logged, STYLES),
    "record": (recorded, PATHS),
    "traced": (_decorated(True, False), STYLES),
    "traced, with marked tools": (_decorated(True, True), STYLES),
    "spans": (_exported(False), STYLES),
    "spans, with tools": (_exported(True), STYLES),
}
TOOLS_ALONE = {"fakes": (_replay(fakes=True), ["chat"]), "marked tools": (_decorated(False, True), ["chat"])}


def every(routes):
    return [(name, style) for name, (_, styles) in routes.items() for style in styles]
