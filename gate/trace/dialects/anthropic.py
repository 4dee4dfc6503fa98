"""Anthropic's Messages API."""

from typing import Any

from gate.store.records import listed
from gate.trace.dialects.base import Body, Dialect, Reply, reply_of, said_by, stopped_short, whole
from gate.trace.fields import objects

_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_EMPTY_EVENTS = ("ping", "content_block_stop", "message_stop")


class Messages(Dialect):
    not_options = (*Dialect.not_options, "system")

    def conversation(self, body: Body) -> Any:
        return [*said_by("system", body.get("system")), *listed(body.get("messages") or [])]

    def read_chunks(self, chunks: list[Body]) -> Reply:
        reply = chunks[0] if "content" in chunks[0] else _merge(chunks)
        if not reply.get("stop_reason"):
            raise stopped_short(*(block.get("text") for block in objects(reply["content"])))
        usage = reply.get("usage") or {}
        counts = [count for key in _INPUT_TOKENS if (count := whole(usage.get(key))) is not None]
        return Reply(
            reply_of([{"content": reply["content"]}]),
            finish=str(reply["stop_reason"]),
            input_tokens=sum(counts) if counts else None,
            output_tokens=whole(usage.get("output_tokens")),
        )


def _merge(events: list[Body]) -> Body:
    blocks: dict[int, Body] = {}
    reply: Body = {"usage": {}}
    others = []
    for event in events:
        delta = event.get("delta") or {}
        match event.get("type"):
            case "message_start":
                reply["usage"] = dict(event["message"].get("usage") or {})
            case "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                block = blocks[event["index"]]
                for key, field in (("text", "text"), ("thinking", "thinking"), ("partial_json", "input")):
                    if delta.get(key):
                        so_far = block[field] if isinstance(block.get(field), str) else ""
                        block[field] = so_far + delta[key]
            case "message_delta":
                reply["stop_reason"] = delta.get("stop_reason")
                reply["usage"] |= {k: v for k, v in (event.get("usage") or {}).items() if v is not None}
            case kind if kind not in _EMPTY_EVENTS:
                others.append({"type": f"the event {kind}"})
    return {**reply, "content": [*blocks.values(), *others]}
