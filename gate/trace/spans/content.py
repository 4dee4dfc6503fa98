"""Finds the messages that a span recorded, in whichever place its convention keeps them."""

from typing import Any

from gate.store.decoding import parsed
from gate.trace.fields import Raw, first, is_cut, nested, objects, spelt
from gate.trace.messages import Message
from gate.trace.reader import read_messages
from gate.trace.spans.envelopes import Span

ADK = "gcp.vertex.agent."
_HIDDEN = "__REDACTED__"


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


def sent(span: Span) -> list[Message]:
    found = span.attributes
    events = [
        {"role": event.name.split(".")[1]} | (spelt(parsed(event.body)) or event.attributes)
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
        or read_messages(
            objects([spelt(parsed(found.get(ADK + "llm_response"))).get("content")]), "assistant"
        )
    )


def choice(span: Span) -> Raw:
    """The first of the model's choices, where they are events."""
    choices = [spelt(parsed(e.body)) or e.attributes for e in span.events if e.name == "gen_ai.choice"]
    return min(choices, key=lambda each: str(each.get("index") or 0), default={})


def _chosen(choice: Raw) -> list[Message]:
    said = parsed(choice.get("message"))
    message = spelt(said) if isinstance(said, dict) else {"content": said}
    # The convention's table has the calls beside the message, and its examples have them inside.
    calls = message.get("tool_calls") or parsed(choice.get("tool_calls"))
    return read_messages([message | {"tool_calls": calls}], "assistant")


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
