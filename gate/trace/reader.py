"""The one reader of messages: OpenAI's two APIs, Ollama, Anthropic, Gemini, LangChain, OpenTelemetry.

It skips only what it knows to say nothing. Anything else that it cannot read goes into `Message.unknown`.
"""

import re
from typing import Any

from gate.capture.shapes import LANGCHAIN_ROLES, as_messages
from gate.store.records import listed
from gate.text import as_text, clip
from gate.trace.fields import Raw, first, objects, spelt, text
from gate.trace.messages import Message, Tool
from gate.trace.parts import CALLS, NAMELESS, RESULTS, Parts, bare_images, kind_of, thought_text, with_results

ROLES = {
    **{role: role for role in ("user", "assistant", "tool", "system", "developer")},
    **dict.fromkeys(("human", "customer"), "user"),
    **dict.fromkeys(("ai", "model", "bot", "tool-call"), "assistant"),
    **dict.fromkeys(("instruction", "control", "document"), "system"),
    **dict.fromkeys(("function", "tool-response", "ipython"), "tool"),
}
_KEYS_OF_CALLS = ("tool_calls", "invalid_tool_calls", "function_call")
_PLAIN_KEYS = {"role", "content", "parts", "name", "finish_reason"}
_ABOUT_CALLS = re.compile(r"(^|_)(calls?|invocations?|actions?|uses?)$")


def read_messages(value: Any, role: str | None = None, whole: bool = False) -> list[Message]:
    """`role` is for messages that name none. Unless they are `whole`, one with no content is left out."""
    messages: list[Message] = []
    # The Responses API lists the parts of one reply as items of their own.
    open_reply = False
    for given in value if isinstance(value, list) else []:
        raw = unwrapped(given)
        named = (
            raw.get("role") or LANGCHAIN_ROLES.get(str(raw.get("type"))) or (None if _is_item(raw) else role)
        )
        parts = Parts(whole)
        if not named:
            parts.add(raw or {"type": type(given).__name__})
        for new in _message(raw, str(named), parts) if named else parts.messages("assistant"):
            goes_on = messages and messages[-1].role == new.role == "assistant"
            if goes_on and (open_reply or not named):
                new = as_reply([messages.pop(), new])
            messages.append(new)
        open_reply = not named
    return messages


def as_reply(messages: list[Message]) -> Message:
    """The pieces of one reply as one message. A result among them is one that the provider got itself."""
    own = [message for message in messages if message.role != "tool"]
    results = [message for message in messages if message.role == "tool"]
    return Message(
        role="assistant",
        content="\n".join(message.content for message in own if message.content),
        calls=with_results([call for message in own for call in message.calls], results)[0],
        thinking="\n".join(message.thinking for message in own if message.thinking) or None,
        media=[each for message in own for each in message.media or []] or None,
        unknown=[each for message in messages for each in message.unknown or []] or None,
    )


def given_messages(input: Any) -> list[Any] | None:
    """A case's input as messages, if it is a list of them, one of them, or parts that hold an image."""
    if isinstance(input, list) and any(_is_attachment(spelt(part)) for part in input):
        return [{"role": "user", "content": input}]
    return as_messages(input) or as_messages([input])


def read_tools(value: Any) -> list[Tool]:
    tools = []
    for raw in objects(value):
        spec = next((raw[key] for key in ("function", "custom") if isinstance(raw.get(key), dict)), raw)
        name = str(spec.get("name") or spec.get("type") or "")
        description = str(spec.get("description") or "")
        own = Tool(name=name, description=description, parameters=first(spec, "parameters", "input_schema"))
        # A namespace holds other tools.
        tools += read_tools(spec.get("tools")) or [own]
    return tools


def is_message(value: Any) -> bool:
    """Whether a record of a log is one message, and not a whole run."""
    if not isinstance(value, dict):
        return False
    if "role" in value or "Role" in value or str(value.get("type")) in LANGCHAIN_ROLES:
        return not spelt(value).keys().isdisjoint(("content", "parts", *_KEYS_OF_CALLS))
    kind = str(value.get("type"))
    return kind == "reasoning" or kind.endswith(("_call", "_call_output"))


def unwrapped(item: Any) -> Raw:
    """LangChain keeps a message's fields under `kwargs` or `data`."""
    raw = spelt(item)
    return spelt(raw.get("kwargs") or (str(raw.get("type")) in LANGCHAIN_ROLES and raw.get("data"))) or raw


def _is_item(raw: Raw) -> bool:
    """With no role, a type tells an item of a reply from a message."""
    return not raw or raw.get("type") not in (None, "message")


def _message(raw: Raw, named: str, parts: Parts) -> list[Message]:
    # Agents may speak under names of their own, and what those stand for is not known.
    if (role := ROLES.get(named.strip(" .").lower())) is None:
        parts.unknown.append(f"the role {clip(named, 60)}")
    content = first(raw, "parts", "content", "refusal")
    results = (kind_of(spelt(part))[0].endswith(RESULTS) for part in objects(content))
    if role == "tool" and "parts" not in raw and not any(results):
        return parts.result(raw, content, first(raw, "tool_call_id", "id"))
    is_parts = isinstance(content, list) and (role != "user" or any(kind_of(spelt(p))[0] for p in content))
    for part in content if is_parts else [] if content is None else [as_text(content)]:
        parts.add(part)
    if not raw.keys() <= _PLAIN_KEYS:
        _beside_content(raw, parts)
    empty = parts.whole and not parts.results
    return parts.messages(role or "assistant", text(first(raw, "tool_name", "name")), always=empty)


def _beside_content(raw: Raw, parts: Parts) -> None:
    # LangChain keeps a call that it has no field for among these.
    extra = spelt(raw.get("additional_kwargs"))
    thought = thought_text(first(extra | raw, "thinking", "reasoning", "reasoning_content"))
    parts.thought += [thought] if thought else []
    parts.media += bare_images(raw)
    calls = [call for key in _KEYS_OF_CALLS for call in listed(raw.get(key) or [])]
    calls = calls or [call for key in _KEYS_OF_CALLS for call in listed(extra.get(key) or [])]
    # A call may stand both among the parts and beside them.
    if calls:
        parts.calls[:] = [call for call in parts.calls if call.hosted]
        parts.unknown[:] = [kind for kind in parts.unknown if kind != NAMELESS]
    for call in map(spelt, calls):
        if (kind := str(call.get("type") or "function")) not in ("function", "custom", *CALLS):
            parts.unknown.append(clip(kind, 60))
        parts.add_call(call, "tool_call")
    for key, value in raw.items():
        if value and isinstance(value, dict | list) and _may_hold_calls(key, value):
            parts.unknown.append(clip(key, 60))


def _may_hold_calls(key: str, value: Any) -> bool:
    if key in (*_KEYS_OF_CALLS, "content", "parts", "content_blocks", "tool_call_chunks"):
        return False
    like_calls = (
        "name" in each and first(each, "arguments", "args", "input") for each in objects(listed(value))
    )
    return bool(_ABOUT_CALLS.search(key)) or any(like_calls)


def _is_attachment(part: Raw) -> bool:
    return "role" not in part and part.get("type") in ("image", "image_url", "input_image")
