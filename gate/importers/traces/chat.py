"""Reads logged messages, in the styles of OpenAI, Anthropic, Gemini, LangChain and OpenTelemetry."""

from typing import Any

from gate.importers.traces.fields import Raw, first, parsed, spelt, text
from gate.records.messages import Call, Message, objects, read_args
from gate.records.text import as_text

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "tool-response": "tool"}
_TYPES = ("human", "ai", "system", "tool")
_CALLS = ("tool_call", "tool_use", "function_call")
_RESULTS = ("tool_call_response", "tool_result", "function_response", "function_call_output")
_UNSAID = ("reasoning", "thinking", "redacted_thinking")
_SAID = frozenset(("content", "parts", "tool_calls", "Content", "toolCalls", "ToolCalls"))
_ITEMS = ("function_call", "function_call_output", "reasoning")


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    kind = value.get("type")
    spoken = "role" in value or "Role" in value or kind in _TYPES
    return (spoken and not _SAID.isdisjoint(value)) or kind in _ITEMS


def read_messages(value: Any, role: str | None = None) -> list[Message]:
    """`role` is for messages that name none. One whose content was not recorded is left out."""
    messages: list[Message] = []
    for item in objects(value):
        raw = spelt(item.get("kwargs", item))
        if raw.get("type") not in _ITEMS:
            messages += _message(raw, role)
            continue
        # The Responses API lists the calls of one reply as items of their own.
        for new in _message({"role": "assistant", "parts": [raw]}, None):
            if new.calls and messages and messages[-1].role == "assistant":
                before = messages.pop()
                new = before.model_copy(update={"calls": [*before.calls, *new.calls]})
            messages.append(new)
    return messages


def _message(raw: Raw, usual: str | None) -> list[Message]:
    named = raw.get("role") or (raw["type"] if raw.get("type") in _TYPES else usual)
    if not named:
        return []
    role = _ROLES.get(str(named).lower(), str(named).lower())
    content = first(raw, "parts", "content")
    calls = [_call(spelt(call)) for call in objects(raw.get("tool_calls") or [raw.get("function_call")])]
    results: list[Message] = []
    if isinstance(content, list) and content and all(map(_is_part, content)):
        content, more, results = _parts(content)
        calls = calls or more
    if content is None and not calls:
        return results
    message = Message(
        role=role,
        content=text(content) or "",
        calls=calls,
        call_id=text(first(raw, "tool_call_id", "id")) if role == "tool" else None,
        name=text(first(raw, "tool_name", "name")),
        error=role == "tool" and (raw.get("status") == "error" or raw.get("is_error") is True),
    )
    return [*results, message]


def _is_part(part: Any) -> bool:
    return isinstance(part, dict) and not spelt(part).keys().isdisjoint(("type", "text", *_CALLS, *_RESULTS))


def _parts(parts: list[Raw]) -> tuple[str | None, list[Call], list[Message]]:
    said, calls, results = [], [], []
    for part in map(spelt, parts):
        kind = part.get("type") or next((key for key in (*_CALLS, *_RESULTS) if part.get(key)), "text")
        body = part if part.get("type") else spelt(part.get(kind))
        if kind in _CALLS:
            calls.append(_call(body))
        elif kind in _RESULTS:
            results += _result(body)
        elif kind not in _UNSAID and not part.get("thought"):
            words = first(part, "text", "content") if str(kind).endswith("text") else f"[{kind}]"
            said += [] if words is None else [as_text(words)]
    return "\n".join(said) if said else None, calls, results


def _call(raw: Raw) -> Call:
    spec = spelt(raw.get("function")) or raw
    args = first(spec, "arguments", "args", "input")
    return Call(
        name=text(spec.get("name")) or "",
        args=None if args is None else read_args(args),
        id=text(first(raw, "call_id", "id")),
    )


def _result(raw: Raw) -> list[Message]:
    if (content := first(raw, "response", "result", "content", "output")) is None:
        return []
    if isinstance(content, list) and content and all(p.get("type") == "text" for p in map(spelt, content)):
        content = _parts(content)[0] or ""
    call_id = text(first(raw, "tool_use_id", "call_id", "id"))
    name, error = text(raw.get("name")), reports_error(raw) or reports_error(parsed(content))
    return [Message(role="tool", content=as_text(content), call_id=call_id, name=name, error=error)]


def reports_error(result: Any) -> bool:
    """As MCP and Anthropic mark one."""
    return isinstance(result, dict) and first(result, "isError", "is_error") is True
