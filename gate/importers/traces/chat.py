"""Reads logged messages, in the styles of OpenAI, Anthropic, Gemini, LangChain and OpenTelemetry."""

import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from gate.importers.traces.fields import Raw, first, parsed, spelt, text
from gate.records.messages import Call, Message, objects, read_args
from gate.records.text import as_text

# The name on a message whose calls the model's provider ran itself, in the course of one reply.
HOSTED = "provider"
_ROLES = {
    **dict.fromkeys(("human", "customer"), "user"),
    **dict.fromkeys(("ai", "model", "bot"), "assistant"),
    "instruction": "system",
    "tool-response": "tool",
}
_USUAL = ("assistant", "user", "tool", "system")
_TYPES = ("human", "ai", "system", "tool")
_CALLS = ("tool_call", "tool_use", "function_call", "custom_tool_call")
_HOSTED_CALLS = ("_call", "_tool_use")
_RESULTS = ("tool_call_response", "tool_result", "function_response", "_call_output")
_UNSAID = ("reasoning", "thinking", "redacted_thinking", "compaction")
_SAID = frozenset(("content", "parts", "tool_calls", "Content", "toolCalls", "ToolCalls"))
_ITEM = re.compile(
    r"reasoning|(function|custom_tool|\w+_search|code_interpreter|mcp|computer)_call(_output)?"
)


@dataclass
class _Parts:
    said: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    # What came to pass before the message was whole: results, and the provider's own calls.
    before: list[Message] = field(default_factory=list)


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    spoken = "role" in value or "Role" in value or value.get("type") in _TYPES
    return (spoken and not _SAID.isdisjoint(value)) or _is_item(value)


def read_messages(value: Any, role: str | None = None) -> list[Message]:
    """`role` is for messages that name none. One whose content was not recorded is left out."""
    messages: list[Message] = []
    for raw in map(unwrapped, objects(value)):
        if not _is_item(raw):
            messages += _message(raw, role)
            continue
        # The Responses API lists the calls of one reply as items of their own.
        for new in _message({"role": "assistant", "parts": [raw]}, None):
            if new.calls and messages and (messages[-1].role, messages[-1].name) == ("assistant", new.name):
                messages[-1].calls.extend(new.calls)
            else:
                messages.append(new)
    return messages


def unwrapped(item: Any) -> Raw:
    """LangChain keeps a message's fields under `kwargs` or `data`."""
    raw = spelt(item)
    return spelt(raw.get("kwargs") or (raw.get("type") in _TYPES and raw.get("data"))) or raw


def reports_error(result: Any) -> bool:
    """As MCP and Anthropic mark one."""
    return isinstance(result, dict) and first(result, "isError", "is_error") is True


def _message(raw: Raw, usual: str | None) -> list[Message]:
    named = raw.get("role") or (raw["type"] if raw.get("type") in _TYPES else usual)
    if not named:
        return []
    role = str(named).strip(" .").lower()
    role = _ROLES.get(role, role)
    # Agents may speak under names of their own, so only a near miss is taken for a mistake.
    if role not in _USUAL and role.isalpha() and (close := get_close_matches(role, _USUAL, 1, 0.85)):
        raise ValueError(f"unknown role {role!r} (did you mean {close[0]!r}?)")
    content = first(raw, "parts", "content", "refusal")
    calls = [_call(spelt(call)) for call in objects(raw.get("tool_calls") or [raw.get("function_call")])]
    before: list[Message] = []
    if role == "tool" and "parts" not in raw and not any(map(_is_result, objects(content))):
        content = _returned(content)
    elif isinstance(content, list) and all(map(_is_part, content)):
        parts = _parts(content)
        content = "\n".join(parts.said) if parts.said else None
        calls, before = calls or parts.calls, parts.before
    if content is None and not calls:
        return before
    message = Message(
        role=role,
        content=text(content) or "",
        calls=calls,
        call_id=text(first(raw, "tool_call_id", "id")) if role == "tool" else None,
        name=text(first(raw, "tool_name", "name")),
        error=role == "tool" and (raw.get("status") == "error" or reports_error(raw)),
    )
    return [*before, message]


def _is_item(raw: Raw) -> bool:
    return isinstance(kind := raw.get("type"), str) and _ITEM.fullmatch(kind) is not None


def _is_part(part: Any) -> bool:
    keys = ("type", "text", "inline_data", "file_data", *_CALLS, *_RESULTS)
    return isinstance(part, dict) and not spelt(part).keys().isdisjoint(keys)


def _is_result(part: Raw) -> bool:
    return str(part.get("type")).endswith(_RESULTS) or "function_response" in spelt(part)


def _parts(parts: list[Raw]) -> _Parts:
    found = _Parts()
    for part in map(spelt, parts):
        kind = str(part.get("type") or next((key for key in (*_CALLS, *_RESULTS) if part.get(key)), "text"))
        body = part if part.get("type") else spelt(part.get(kind))
        if kind in _CALLS:
            found.calls.append(_call(body))
        elif kind.endswith(_HOSTED_CALLS):
            call = _call({"name": kind.removesuffix("_call")} | body)
            found.before += [Message(role="assistant", name=HOSTED, calls=[call]), *_result(body)]
        elif kind.endswith(_RESULTS):
            found.before += _result(body)
        elif kind not in _UNSAID and not part.get("thought"):
            spoken = kind.endswith(("text", "refusal"))
            words = first(part, "text", "content", "refusal") if spoken else f"[{kind}]"
            found.said += [] if words is None else [as_text(words)]
    return found


def _call(raw: Raw) -> Call:
    spec = spelt(raw.get("function") or raw.get("custom")) or raw
    args = first(spec, "arguments", "args", "input", "action")
    if isinstance(details := spec.get("server_tool_call"), dict):
        args = {key: value for key, value in details.items() if key != "type"} or None
    return Call(
        name=text(first(spec, "name", "function_name")) or "",
        args=None if args is None else read_args(args),
        id=text(first(raw, "call_id", "id")),
    )


def _result(raw: Raw) -> list[Message]:
    content = _returned(first(raw, "response", "result", "content", "output", "server_tool_call_response"))
    if content is None:
        return []
    call_id = text(first(raw, "tool_use_id", "call_id", "id"))
    name, error = text(raw.get("name")), reports_error(raw) or reports_error(parsed(content))
    return [Message(role="tool", content=content, call_id=call_id, name=name, error=error)]


def _returned(content: Any) -> str | None:
    """A tool's list is its own data, whatever keys that has, unless it is a list of texts."""
    if isinstance(content, list) and content:
        parts = list(map(spelt, content))
        if all(part.get("type") in ("text", "input_text") for part in parts):
            said = _parts(parts).said
            return "\n".join(said) if said else None
    return text(content)
