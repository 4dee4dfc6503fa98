"""OpenAI's Responses API."""

from typing import Any

from gate.trace.dialects.base import (
    Body,
    BrokenReply,
    Dialect,
    Reply,
    error_message,
    read_json_chunks,
    reply_of,
    said_by,
    stopped_short,
    whole,
)


class Responses(Dialect):
    not_options = (*Dialect.not_options, "input", "instructions")

    def conversation(self, body: Body) -> Any:
        given = body.get("input")
        items = given if isinstance(given, list) else said_by("user", given)
        # A reference stands for an item of an earlier reply, which was read as it passed.
        own = [
            item for item in items if not (isinstance(item, dict) and item.get("type") == "item_reference")
        ]
        return [*said_by("system", body.get("instructions")), *own]

    def read_chunks(self, chunks: list[Body]) -> Reply:
        if error := next((chunk for chunk in chunks if chunk.get("type") == "error"), None):
            raise BrokenReply(error_message(error))
        response = _response(chunks)
        if response.get("error"):
            raise BrokenReply(error_message(response))
        if response.get("status") not in ("completed", "incomplete"):
            raise stopped_short("".join(chunk.get("delta") or "" for chunk in chunks))
        usage = response.get("usage") or {}
        return Reply(
            reply_of(response["output"]),
            finish=str((response.get("incomplete_details") or {}).get("reason") or "stop"),
            input_tokens=whole(usage.get("input_tokens")),
            output_tokens=whole(usage.get("output_tokens")),
        )


def whole_response(data: bytes) -> Body:
    """Of a reply that has been read without an error."""
    return _response(read_json_chunks(data))


def _response(chunks: list[Body]) -> Body:
    # The last event of a stream repeats the whole response.
    response: Body = next(
        (chunk["response"] for chunk in reversed(chunks) if "response" in chunk), chunks[-1]
    )
    done = [chunk["item"] for chunk in chunks if chunk.get("type") == "response.output_item.done"]
    return {**response, "output": response.get("output") or done}
