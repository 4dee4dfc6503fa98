"""Lets an agent that speaks one API use a model that only takes chat completions from it."""

import json
from collections.abc import Iterator
from secrets import token_hex
from typing import Any

from gate.errors import BadInput
from gate.proxy.cache import Answer
from gate.proxy.forwarding import Incoming
from gate.text import as_text, clip
from gate.trace.dialects.base import Body, Reply
from gate.trace.fields import spelt
from gate.trace.messages import Call, Message
from gate.trace.traces import Prompt
from gate.trace.writer import can_send, write_message

_OPTIONS = {
    **dict.fromkeys(("num_predict", "max_tokens", "max_output_tokens"), "max_tokens"),
    **dict.fromkeys(("stop", "stop_sequences"), "stop"),
    "temperature": "temperature",
    "top_p": "top_p",
}


def as_chat_request(prompt: Prompt) -> Body:
    """Options that only one API has, such as a context's size, are left out."""
    given = spelt(prompt.options)
    given = {**spelt(given.get("options")), **spelt(given.get("generation_config")), **given}
    body = {name: given[key] for key, name in _OPTIONS.items() if given.get(key) not in (None, -1, [])}
    tools = [
        {
            "name": tool.name,
            "description": tool.description,
            "parameters": _schema(tool.parameters or {"type": "object"}),
        }
        for tool in prompt.tools or []
    ]
    more = {
        "tools": [{"type": "function", "function": tool} for tool in tools],
        "tool_choice": tools and _tool_choice(given),
        "response_format": _response_format(given),
    }
    messages = [write_message(each) for each in _with_ids(prompt.messages)]
    return {"messages": messages, **body, **{key: value for key, value in more.items() if value}}


def _with_ids(messages: list[Message]) -> Iterator[Message]:
    """Chat completions tie each result to its call by an id, which other APIs may leave out."""
    waiting: list[Call] = []
    for at, message in enumerate(messages):
        if lost := [
            *(each for each in message.media or [] if not can_send(each, False)),
            *(message.unknown or []),
        ]:
            raise BadInput(
                f"The agent's request has a part that only its own API takes ({clip(lost[0], 60)})."
            )
        if message.calls:
            calls = [
                c.model_copy(update={"id": c.id or f"call_{at}_{n}"}) for n, c in enumerate(message.calls)
            ]
            message, waiting = message.model_copy(update={"calls": calls}), [*waiting, *calls]
        elif message.role == "tool" and waiting:
            call = max(waiting, key=lambda call: (call.id == message.call_id, call.name == message.name))
            waiting.remove(call)
            message = message.model_copy(update={"call_id": call.id, "name": None})
        yield message


def _schema(value: Any) -> Any:
    """Gemini writes types in capitals."""
    if isinstance(value, dict):
        return {k: v.lower() if k == "type" and isinstance(v, str) else _schema(v) for k, v in value.items()}
    return [_schema(item) for item in value] if isinstance(value, list) else value


def _tool_choice(given: Body) -> Any:
    choice = given.get("tool_choice") or spelt(spelt(given.get("tool_config")).get("function_calling_config"))
    named = spelt(choice)
    if "name" in named:
        return {"type": "function", "function": {"name": named["name"]}}
    mode = str(named.get("type") or named.get("mode") or choice).lower()
    return {"any": "required", "required": "required", "none": "none"}.get(mode)


def _response_format(given: Body) -> Body | None:
    nested = (spelt(spelt(given.get(key)).get("format")).get("schema") for key in ("text", "output_config"))
    shapes = (*(given.get(key) for key in ("format", "response_json_schema", "response_schema")), *nested)
    if schema := next((each for each in shapes if isinstance(each, dict)), None):
        return {"type": "json_schema", "json_schema": {"name": "reply", "schema": _schema(schema)}}
    wants_json = given.get("format") == "json" or given.get("response_mime_type") == "application/json"
    return {"type": "json_object"} if wants_json else None


def in_dialect(request: Incoming, reply: Reply) -> Answer:
    """The reply as the API of this request gives it."""
    body = request.body or {}
    if request.path.startswith("/api/"):
        # One line is a whole stream too.
        return Answer(200, "application/json", json.dumps(_ollama(request, reply)).encode() + b"\n", 0)
    if request.path.startswith(":"):
        whole = _gemini(reply)
        is_stream = request.path.startswith(":stream")
        return (
            _events([whole])
            if is_stream and request.url.query.get("alt") == "sse"
            else _json([whole] if is_stream else whole)
        )
    if request.path not in ("/v1/messages", "/v1/responses"):
        raise BadInput(
            f"The agent calls {request.path}, which cannot be sent to another provider. Use a chat API."
        )
    whole, events = (_anthropic if request.is_anthropics else _responses)(str(request.model), reply)
    return _events(events) if body.get("stream") else _json(whole)


def _json(value: Any) -> Answer:
    return Answer(200, "application/json", json.dumps(value).encode(), 0)


def _events(events: list[Body]) -> Answer:
    names = (f"event: {each['type']}\n" if "type" in each else "" for each in events)
    text = "".join(f"{name}data: {json.dumps(each)}\n\n" for name, each in zip(names, events, strict=True))
    return Answer(200, "text/event-stream", text.encode(), 0)


def _ollama(request: Incoming, reply: Reply) -> Body:
    said = {"message": write_message(reply.message, native=True)}
    return {
        "model": request.model,
        **({"response": reply.message.content} if request.path == "/api/generate" else said),
        "done": True,
        "done_reason": "length" if reply.finish == "length" else "stop",
        "prompt_eval_count": reply.input_tokens,
        "eval_count": reply.output_tokens,
    }


def _arguments(call: Call) -> Body:
    return call.args if isinstance(call.args, dict) else {}


def _gemini(reply: Reply) -> Body:
    parts: list[Body] = [{"text": reply.message.content}] * bool(reply.message.content)
    parts += [{"functionCall": {"name": call.name, "args": _arguments(call)}} for call in reply.message.calls]
    finish = "MAX_TOKENS" if reply.finish == "length" else "STOP"
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish, "index": 0}],
        "usageMetadata": {
            "promptTokenCount": reply.input_tokens,
            "candidatesTokenCount": reply.output_tokens,
        },
    }


def _anthropic(model: str, reply: Reply) -> tuple[Body, list[Body]]:
    message = reply.message
    blocks: list[Body] = [{"type": "text", "text": message.content}] * bool(message.content)
    blocks += [
        {"type": "tool_use", "id": c.id, "name": c.name, "input": _arguments(c)} for c in message.calls
    ]
    usage = {"input_tokens": reply.input_tokens or 0, "output_tokens": reply.output_tokens or 0}
    start = {"id": "msg_swapped", "type": "message", "role": "assistant", "model": model, "usage": usage}
    end = {
        "stop_reason": "tool_use"
        if message.calls
        else "max_tokens"
        if reply.finish == "length"
        else "end_turn"
    }
    events: list[Body] = [{"type": "message_start", "message": {**start, "content": []}}]
    for index, block in enumerate(blocks):
        empty: Body = {"text": ""} if "text" in block else {"input": {}}
        delta = {"type": "text_delta", "text": block.get("text")}
        delta = (
            delta
            if "text" in block
            else {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        )
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events += [{"type": "message_delta", "delta": end, "usage": usage}, {"type": "message_stop"}]
    return {**start, "content": blocks, **end}, events


def _responses(model: str, reply: Reply) -> tuple[Body, list[Body]]:
    message, name = reply.message, token_hex(8)
    text = {"type": "output_text", "text": message.content, "annotations": []}
    said: Body = {
        "type": "message",
        "id": f"msg_{name}",
        "role": "assistant",
        "status": "completed",
        "content": [text],
    }
    output = [said] * bool(message.content) + [
        {
            "type": "function_call",
            "id": f"fc_{c.id}",
            "call_id": c.id,
            "name": c.name,
            "arguments": as_text(c.args),
        }
        for c in message.calls
    ]
    read, written = reply.input_tokens or 0, reply.output_tokens or 0
    usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    start = {"id": f"resp_{name}", "object": "response", "created_at": 0, "model": model}
    whole = {**start, "status": "completed", "output": output, "usage": {**usage, **details}}
    events: list[Body] = [
        {"type": "response.created", "response": {**start, "status": "in_progress", "output": []}}
    ]
    for index, item in enumerate(output):
        place = {"output_index": index, "item_id": item["id"], "content_index": 0}
        events.append({"type": "response.output_item.added", **place, "item": item})
        events += [{"type": "response.output_text.delta", **place, "delta": message.content}] * (item is said)
        events.append({"type": "response.output_item.done", **place, "item": item})
    return whole, [*events, {"type": "response.completed", "response": whole}]
