"""Chat messages, in one shape whichever API carried them."""

from collections.abc import Mapping
from typing import Any

from gate.records.base import Record
from gate.records.text import as_text, load_json


class Call(Record):
    name: str
    # An object, or the text that the model wrote where that was not JSON.
    args: Any = None
    id: str | None = None


class Message(Record):
    role: str
    content: str = ""
    calls: list[Call] = []
    # On a tool's result: the call that it answers, as far as the sender said.
    call_id: str | None = None
    name: str | None = None
    error: bool = False


class Tool(Record):
    name: str
    description: str = ""
    parameters: Any = None


def read_message(raw: Mapping[str, Any]) -> Message:
    """Reads a message in OpenAI's or Ollama's style."""
    return Message(
        role=str(raw.get("role") or "assistant"),
        content=read_content(raw.get("content")),
        calls=[_read_call(call) for call in objects(raw.get("tool_calls"))],
        call_id=_name(raw.get("tool_call_id")),
        name=_name(raw.get("tool_name") or raw.get("name")),
    )


def read_content(content: Any) -> str:
    """The text of a message, which may come as a list of typed parts."""
    parts = objects(content)
    if parts and all("type" in part for part in parts):
        return "\n".join(as_text(part.get("text", f"[{part['type']}]")) for part in parts)
    return "" if content is None else as_text(content)


def read_args(args: Any) -> Any:
    if not isinstance(args, str):
        return {} if args is None else args
    try:
        return load_json(args.strip() or "{}")
    except ValueError:
        return args


def read_tool(raw: Mapping[str, Any]) -> Tool:
    spec = _function(raw)
    return Tool(
        name=str(spec.get("name") or spec.get("type") or ""),
        description=str(spec.get("description") or ""),
        parameters=spec.get("parameters", spec.get("input_schema")),
    )


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _read_call(raw: Mapping[str, Any]) -> Call:
    spec = _function(raw)
    return Call(
        name=str(spec.get("name") or ""), args=read_args(spec.get("arguments")), id=_name(raw.get("id"))
    )


def _function(raw: Mapping[str, Any]) -> Mapping[str, Any]:
    function = raw.get("function")
    return function if isinstance(function, dict) else raw


def _name(value: Any) -> str | None:
    return str(value) if value else None
