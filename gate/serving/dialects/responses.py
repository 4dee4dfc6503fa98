"""OpenAI's Responses API."""

from gate.records.messages import Message, objects, read_content, read_message
from gate.serving.dialects.base import Body, BrokenReply, Dialect, Reply, error_message, stopped_short, whole


class Responses(Dialect):
    not_options = (*Dialect.not_options, "input", "instructions")

    def read_messages(self, body: Body) -> list[Message]:
        given = body.get("input")
        items = [{"role": "user", "content": given}] if isinstance(given, str) else objects(given)
        system = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
        return _messages(system + items)

    def read_chunks(self, chunks: list[Body]) -> Reply:
        if error := next((chunk for chunk in chunks if chunk.get("type") == "error"), None):
            raise BrokenReply(error_message(error))
        # The last event of a stream repeats the whole response.
        response = next((chunk["response"] for chunk in reversed(chunks) if "response" in chunk), chunks[-1])
        if response.get("error"):
            raise BrokenReply(error_message(response))
        if response.get("status") not in ("completed", "incomplete"):
            raise stopped_short("".join(chunk.get("delta") or "" for chunk in chunks))
        done = [chunk["item"] for chunk in chunks if chunk.get("type") == "response.output_item.done"]
        said = _messages(objects(response.get("output") or done))
        usage = response.get("usage") or {}
        return Reply(
            Message(
                role="assistant",
                content="".join(message.content for message in said),
                calls=[call for message in said for call in message.calls],
            ),
            finish=str((response.get("incomplete_details") or {}).get("reason") or "stop"),
            input_tokens=whole(usage.get("input_tokens")),
            output_tokens=whole(usage.get("output_tokens")),
        )


def _messages(items: list[Body]) -> list[Message]:
    messages: list[Message] = []
    for item in items:
        if item.get("type") == "function_call":
            # Each call is an item of its own, where other APIs list them in one message.
            message = read_message({"tool_calls": [{**item, "id": item.get("call_id")}]})
            if messages and messages[-1].role == "assistant":
                earlier = messages.pop()
                message = earlier.model_copy(update={"calls": earlier.calls + message.calls})
            messages.append(message)
        elif item.get("type") == "function_call_output":
            content = read_content(item.get("output"))
            messages.append(
                read_message({"role": "tool", "content": content, "tool_call_id": item.get("call_id")})
            )
        elif "role" in item:
            messages.append(read_message(item))
    return messages
