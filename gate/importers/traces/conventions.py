"""Reads one span by the conventions of OpenTelemetry GenAI, OpenInference, OpenLLMetry and Google ADK."""

import ast
from typing import Any

from gate.importers.traces.chat import read_messages, reports_error
from gate.importers.traces.fields import Raw, first, parsed, spelt, text
from gate.importers.traces.spans import Span
from gate.records.messages import Message, objects, read_tool
from gate.records.traces import ModelCall, Prompt, ToolCall
from gate.records.transcript import looks_like_error

_KINDS = ("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind", "llm.request.type")
_MODEL = ("llm", "chat", "text_completion", "generate_content", "completion")
_HIDDEN = "__REDACTED__"
_ADK = "gcp.vertex.agent."
INPUTS = ("input.value", "traceloop.entity.input")
OUTPUTS = ("output.value", "traceloop.entity.output", "final_result")


def gather(span: Span) -> None:
    """Moves content from events to attributes, and drops what was hidden."""
    for event in span.events:
        if event.name.startswith(("gen_ai.client.inference", "gen_ai.content.")):
            span.attributes = event.attributes | span.attributes
        for side in ("input", "output"):
            if messages := spelt(spelt(event.body).get(side)).get("messages"):
                # AWS's exporter wraps a graph's state, with the real messages, in one message.
                states = [spelt(parsed(each.get("content"))).get("messages") for each in objects(messages)]
                span.attributes.setdefault(f"gen_ai.{side}.messages", next(filter(None, states), messages))
    span.attributes = {key: value for key, value in span.attributes.items() if value != _HIDDEN}


def kind(span: Span) -> str | None:
    """Model, tool or agent, which stands for anything around them. None for other software's spans."""
    found = span.attributes
    named = {str(found[key]).lower() for key in _KINDS if key in found}
    if named & {"tool", "execute_tool"}:
        # These two only repeat calls that are recorded by themselves.
        echo = (span.name or "").startswith(("handoff to ", "execute_tool (merged"))
        return "agent" if echo else "tool"
    if named:
        return "agent" if named.isdisjoint(_MODEL) else "model"
    if "gen_ai.tool.name" in found:
        return "tool"
    if first(found, "gen_ai.request.model", "gen_ai.prompt.0.role", _ADK + "llm_request"):
        return "model"
    return "agent" if any(key.startswith("gen_ai.") for key in found) else None


def model_call(span: Span) -> ModelCall:
    found, prompt, replies = span.attributes, sent(span), received(span)
    tools = objects(parsed(found.get("gen_ai.tool.definitions"))) or [
        spelt(parsed(spelt(each.get("tool")).get("json_schema"))) for each in _nested(found, "llm.tools.")
    ]
    finish = parsed(first(found, "gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason"))
    usage = "gen_ai.usage."
    return ModelCall(
        model=text(first(found, "gen_ai.response.model", "gen_ai.request.model", "llm.model_name")),
        prompt=Prompt(messages=prompt, tools=[read_tool(tool) for tool in tools] or None) if prompt else None,
        reply=_as_one(replies) if replies else None,
        finish=text(finish[0] if isinstance(finish, list) and finish else finish or None),
        error=span.error,
        input_tokens=first(found, usage + "input_tokens", usage + "prompt_tokens", "llm.token_count.prompt"),
        output_tokens=first(
            found, usage + "output_tokens", usage + "completion_tokens", "llm.token_count.completion"
        ),
    )


def tool_call(span: Span) -> ToolCall:
    found = span.attributes
    args = first(found, "gen_ai.tool.call.arguments", "tool_arguments", _ADK + "tool_call_args", *INPUTS)
    result = first(found, "gen_ai.tool.call.result", "tool_response", _ADK + "tool_response", *OUTPUTS)
    name = first(found, "gen_ai.tool.name", "tool.name", "traceloop.entity.name")
    return ToolCall(
        name=text(name) or (span.name or "").removeprefix("execute_tool "),
        args=_arguments(args),
        result=span.error if result is None else text(result),
        error=bool(span.error) or looks_like_error(text(result) or "") or reports_error(parsed(result)),
    )


def call_id(span: Span) -> str | None:
    return text(first(span.attributes, "gen_ai.tool.call.id", "tool.id", "tool_call.id"))


def sent(span: Span) -> list[Message]:
    found = span.attributes
    events = [
        {"role": event.name.split(".")[1]} | (spelt(parsed(event.body)) or event.attributes)
        for event in span.events
        if event.name.startswith("gen_ai.") and event.name.endswith(".message")
    ]
    messages = (
        _listed(first(found, "gen_ai.input.messages", "gen_ai.prompt"), "user")
        or read_messages(_nested(found, "gen_ai.prompt."), "user")
        or _openinference(found, "llm.input_messages.", "user")
        or read_messages(events)
        or read_messages(spelt(parsed(found.get(_ADK + "llm_request"))).get("contents"))
    )
    system = read_messages([{"parts": parsed(found.get("gen_ai.system_instructions"))}], "system")
    return [*system, *messages] if messages and messages[0].role != "system" else messages


def received(span: Span) -> list[Message]:
    found = span.attributes
    choices = [spelt(parsed(e.body)) or e.attributes for e in span.events if e.name == "gen_ai.choice"]
    said = [parsed(choice.get("message")) for choice in choices[:1]]
    return (
        _listed(first(found, "gen_ai.output.messages", "gen_ai.completion"), "assistant")
        or read_messages(_nested(found, "gen_ai.completion."), "assistant")
        or _openinference(found, "llm.output_messages.", "assistant")
        or read_messages(
            [each if isinstance(each, dict) else {"content": each} for each in said], "assistant"
        )
        or read_messages([spelt(parsed(found.get(_ADK + "llm_response"))).get("content")], "assistant")
    )


def _listed(value: Any, role: str) -> list[Message]:
    value = parsed(value)
    if isinstance(value, str):
        # JSON that an exporter's length limit has cut is not something that anyone said.
        return [] if value.startswith(("[{", "[ {")) else [Message(role=role, content=value)]
    return read_messages(value, role)


def _as_one(replies: list[Message]) -> Message:
    content = "\n".join(reply.content for reply in replies if reply.content)
    return Message(role="assistant", content=content, calls=[c for reply in replies for c in reply.calls])


def _openinference(found: Raw, prefix: str, role: str) -> list[Message]:
    messages = []
    for each in _nested(found, prefix):
        raw = spelt(each.get("message"))
        parts = [part.get("message_content") for part in objects(raw.get("contents"))]
        calls = [call.get("tool_call") for call in objects(raw.get("tool_calls"))]
        messages.append(raw | {"content": raw.get("content", parts or None), "tool_calls": calls})
    return read_messages(messages, role)


def _nested(found: Raw, prefix: str) -> list[Raw]:
    """The list that was flattened into keys such as `prefix.0.role`."""
    tree: Raw = {}
    for key, value in found.items():
        if key.startswith(prefix):
            *path, leaf = key[len(prefix) :].split(".")
            node = tree
            for part in path:
                if not isinstance(node.get(part), dict):
                    node[part] = {}
                node = node[part]
            node[leaf] = value
    return objects(_lists({key: item for key, item in tree.items() if key.isdecimal()})) if tree else []


def _lists(node: Any) -> Any:
    if not isinstance(node, dict) or not node:
        return node
    if all(key.isdecimal() for key in node):
        return [_lists(node[key]) for key in sorted(node, key=int)]
    return {key: _lists(item) for key, item in node.items()}


def _arguments(value: Any) -> Any:
    """Some libraries record a Python dict as it prints, and some wrap the arguments."""
    args = parsed(value)
    if isinstance(args, str) and args.startswith("{'"):
        try:
            args = parsed(text(ast.literal_eval(args)))
        except (ValueError, SyntaxError, TypeError, MemoryError):
            return args
    if isinstance(args, dict) and "input_str" in args:
        return args.get("inputs") or _arguments(args["input_str"])
    return args["kwargs"] if isinstance(args, dict) and args.get("args") == [] and "kwargs" in args else args
