"""The one writer of messages, in OpenAI's style or in Ollama's."""

from typing import Any

from gate.capture.shapes import LANGCHAIN_ROLES
from gate.text import as_text
from gate.trace.fields import Raw
from gate.trace.messages import Call, Message
from gate.trace.reader import read_messages


def write_message(message: Message, native: bool = False) -> Raw:
    """Ollama's `native` API takes arguments as an object, and images beside the text."""
    calls = [{"id": c.id, "type": "function", "function": _function(c, native)} for c in message.calls]
    images = [each for each in message.media or [] if can_send(each, native)]
    content: Any = message.content
    if images and not native:
        parts = [{"type": "image_url", "image_url": {"url": url}} for url in images]
        content = [{"type": "text", "text": message.content}, *parts]
    more = {
        "tool_calls": calls,
        "tool_call_id": message.call_id,
        "tool_name" if native else "name": message.name,
        "images": native and [url.partition(",")[2] for url in images],
    }
    return {"role": message.role, "content": content, **{key: value for key, value in more.items() if value}}


def can_send(media: str, native: bool) -> bool:
    """Ollama fetches no image, and neither does the gate."""
    return media.startswith("data:image/") or (not native and media.startswith(("http://", "https://")))


def portable(messages: list[Any]) -> list[Any]:
    """As an agent can be given them again. Only LangChain's objects cannot go back as they came."""
    written: list[Any] = []
    for raw in messages:
        foreign = isinstance(raw, dict) and "role" not in raw and str(raw.get("type")) in LANGCHAIN_ROLES
        written += map(write_message, read_messages([raw], whole=True)) if foreign else [raw]
    return written


def _function(call: Call, native: bool) -> Raw:
    as_object = call.args if isinstance(call.args, dict) else {}
    return {"name": call.name, "arguments": as_object if native else as_text(call.args)}
