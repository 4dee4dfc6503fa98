"""Anthropic's Messages API."""

from gate.records.messages import Message, objects, read_content, read_message
from gate.serving.dialects.base import Body, Dialect, Reply, stopped_short, whole

_NOT_SAID = ("tool_use", "tool_result", "thinking", "redacted_thinking")
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Messages(Dialect):
    not_options = (*Dialect.not_options, "system")

    def read_messages(self, body: Body) -> list[Message]:
        system = [Message(role="system", content=read_content(body["system"]))] if body.get("system") else []
        return system + [message for raw in objects(body.get("messages")) for message in _split(raw)]

    def read_chunks(self, chunks: list[Body]) -> Reply:
        reply = chunks[0] if "content" in chunks[0] else _merge(chunks)
        if not reply.get("stop_reason"):
            raise stopped_short(*(block.get("text") for block in objects(reply["content"])))
        usage = reply.get("usage") or {}
        counts = [count for key in _INPUT_TOKENS if (count := whole(usage.get(key))) is not None]
        return Reply(
            _split({"role": "assistant", "content": reply["content"]})[-1],
            finish=str(reply["stop_reason"]),
            input_tokens=sum(counts) if counts else None,
            output_tokens=whole(usage.get("output_tokens")),
        )


def _split(raw: Body) -> list[Message]:
    """Results of tools are blocks of a user's message here, and messages of their own in a trace."""
    blocks = objects(raw.get("content"))
    if not blocks:
        return [read_message({**raw, "content": raw.get("content") or ""})]
    results = [
        read_message(
            {"role": "tool", "content": block.get("content"), "tool_call_id": block.get("tool_use_id")}
        ).model_copy(update={"error": bool(block.get("is_error"))})
        for block in blocks
        if block.get("type") == "tool_result"
    ]
    said = [block for block in blocks if block.get("type") not in _NOT_SAID]
    calls = [
        {**block, "arguments": block.get("input")} for block in blocks if block.get("type") == "tool_use"
    ]
    if results and not said and not calls:
        return results
    return [*results, read_message({"role": raw.get("role"), "content": said or "", "tool_calls": calls})]


def _merge(events: list[Body]) -> Body:
    blocks: dict[int, Body] = {}
    reply: Body = {"usage": {}}
    for event in events:
        delta = event.get("delta") or {}
        match event.get("type"):
            case "message_start":
                reply["usage"] = dict(event["message"].get("usage") or {})
            case "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta" if "text" in delta:
                block = blocks[event["index"]]
                block["text"] = block.get("text", "") + delta["text"]
            case "content_block_delta" if delta.get("partial_json"):
                block = blocks[event["index"]]
                so_far = block.get("input")
                block["input"] = (so_far if isinstance(so_far, str) else "") + delta["partial_json"]
            case "message_delta":
                reply["stop_reason"] = delta.get("stop_reason")
                reply["usage"] |= {k: v for k, v in (event.get("usage") or {}).items() if v is not None}
    return {**reply, "content": list(blocks.values())}
