"""Finds the messages that a span recorded, in whichever place its convention keeps them."""

from typing import Any

from gate.store.decoding import parsed
from gate.trace.fields import Raw, first, is_cut, nested, objects, spelt
from gate.trace.messages import Message
from gate.trace.parts import kind_of
from gate.trace.reader import read_messages
from gate.trace.spans.envelopes import Span

ADK = "gcp.vertex.agent."
_HIDDEN = ("__REDACTED__", "<elided>", "<not serializable>", "<not specified>")


def gather(span: Span) -> None:
    """Moves content from events to attributes, and drops what was hidden."""
    span.events = [event for event in span.events if spelt(event.body).get("content") not in _HIDDEN]
    for event in span.events:
        if event.name.startswith(("gen_ai.client.inference", "gen_ai.content.")):
            span.attributes = event.attributes | span.attributes
        for side in ("input", "output"):
            if messages := spelt(spelt(event.body).get(side)).get("messages"):
                span.attributes.setdefault(f"gen_ai.{side}.messages", _from_aws(messages))
    found = span.attributes = {key: value for key, value in span.attributes.items() if value not in _HIDDEN}
    # With content off, ADK writes {} for both. A real call may have no arguments, but it has a response.
    if found.get(ADK + "tool_response") == "{}":
        span.attributes = {
            key: value for key, value in found.items() if not (key.startswith(ADK) and value == "{}")
        }


def _from_aws(messages: Any) -> Any:
    """AWS's exporter wraps each message's content, or a graph's state with the real messages in it."""
    contents = [parsed(each.get("content")) for each in objects(messages)]
    if state := next(filter(None, (spelt(each).get("messages") for each in contents)), None):
        return state
    inner = (first(each, "content", "message") if isinstance(each, dict) else None for each in contents)
    return [
        each if own is None else each | {"content": _parts_in(own)}
        for each, own in zip(objects(messages), inner, strict=True)
    ] or messages


def _parts_in(content: Any) -> Any:
    """Strands writes a list of parts as JSON."""
    parts = parsed(content)
    return (
        parts if parts and objects(parts) == parts and all(kind_of(spelt(p))[0] for p in parts) else content
    )


def of_tool(span: Span, side: str) -> Any:
    """A tool's input or output, where Strands records them as messages."""
    event = "gen_ai.tool.message" if side == "input" else "gen_ai.choice"
    said = [each.get("content") for each in objects(parsed(span.attributes.get(f"gen_ai.{side}.messages")))]
    said += [
        _parts_in(first(each.attributes, "content", "message")) for each in span.events if each.name == event
    ]
    if not said or not (parts := objects(said[0])) or not all("text" in part for part in parts):
        return next(iter(said), None)
    return "\n".join(str(part["text"]) for part in parts)


def sent(span: Span) -> list[Message]:
    found = span.attributes
    events = [
        {"role": event.name.split(".")[1]} | _opened(spelt(parsed(event.body)) or event.attributes)
        for event in span.events
        if event.name.startswith("gen_ai.") and event.name.endswith(".message")
    ]
    messages = (
        _listed(first(found, "gen_ai.input.messages", "gen_ai.prompt"), "user")
        or read_messages(nested(found, "gen_ai.prompt."), "user")
        or _openinference(found, "llm.input_messages.", "user")
        or _listed(found.get("llm.prompts.0.prompt.text"), "user")
        or read_messages(events)
        or read_messages(spelt(parsed(found.get(ADK + "llm_request"))).get("contents"))
    )
    system = read_messages([{"parts": parsed(found.get("gen_ai.system_instructions"))}], "system")
    return [*system, *messages] if messages and messages[0].role != "system" else messages


def received(span: Span) -> list[Message]:
    """Several messages are the pieces of one reply, unless the request asked for several to choose from."""
    found = span.attributes
    options = spelt(parsed(found.get("llm.invocation_parameters")))
    count = found.get("gen_ai.request.choice.count") or first(options, "n", "candidate_count")
    most = None if str(count or 1) == "1" else 1
    return (
        _listed(first(found, "gen_ai.output.messages", "gen_ai.completion"), "assistant", most)
        or read_messages(nested(found, "gen_ai.completion.")[:most], "assistant")
        or _openinference(found, "llm.output_messages.", "assistant", most)
        or _listed(found.get("llm.choices.0.completion.text"), "assistant")
        or _chosen(choice(span))
        or _of_any_agent(found.get("gen_ai.output"))
        or read_messages(
            objects([spelt(parsed(found.get(ADK + "llm_response"))).get("content")]), "assistant"
        )
    )


def choice(span: Span) -> Raw:
    """The first of the model's choices, where they are events."""
    choices = [spelt(parsed(e.body)) or e.attributes for e in span.events if e.name == "gen_ai.choice"]
    return min(choices, key=lambda each: str(each.get("index") or 0), default={})


def _chosen(choice: Raw) -> list[Message]:
    said = parsed(first(choice, "message", "content"))
    message = spelt(said) if isinstance(said, dict) else {"content": said}
    # The convention's table has the calls beside the message, and its examples have them inside.
    calls = message.get("tool_calls") or parsed(choice.get("tool_calls"))
    return read_messages([message | {"tool_calls": calls}], "assistant")


def _opened(body: Raw) -> Raw:
    """ADK puts a whole message where its content should be."""
    content = body.get("content")
    return {"parts": content["parts"]} if isinstance(content, dict) and "parts" in content else body


def _of_any_agent(output: Any) -> list[Message]:
    listed = objects(parsed(output))
    calls = [
        {"name": each["tool.name"], "arguments": each.get("tool.args")}
        for each in listed
        if "tool.name" in each
    ]
    return read_messages([{"tool_calls": calls} if calls else {"content": output}], "assistant")


def _listed(value: Any, role: str, most: int | None = None) -> list[Message]:
    value = parsed(value)
    if isinstance(value, str):
        return [] if is_cut(value) else read_messages([{"content": value}], role)
    return read_messages(value[:most] if isinstance(value, list) else [], role)


def _openinference(found: Raw, prefix: str, role: str, most: int | None = None) -> list[Message]:
    messages = []
    for each in nested(found, prefix)[:most]:
        raw = spelt(each.get("message"))
        parts = [
            spelt(part.get("message_content")) | spelt(part.get("tool_call"))
            for part in objects(raw.get("contents"))
        ]
        calls = [call.get("tool_call") for call in objects(raw.get("tool_calls"))]
        if not calls and (name := raw.get("function_call_name")):
            calls = [{"name": name, "arguments": raw.get("function_call_arguments_json")}]
        messages.append(raw | {"content": raw.get("content", parts or None), "tool_calls": calls})
    return read_messages(messages, role)
