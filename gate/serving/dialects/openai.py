"""OpenAI's chat completions, and the plain ones before them."""

from gate.records.messages import Message, read_content, read_message
from gate.records.text import as_text
from gate.serving.dialects.base import Body, Dialect, Reply, stopped_short, whole


class ChatCompletions(Dialect):
    def prepare(self, body: Body, seed: int) -> tuple[Body, int | None]:
        seeded = body if body.get("seed") is not None else {**body, "seed": seed}
        return seeded, whole(seeded["seed"])

    def read_chunks(self, chunks: list[Body]) -> Reply:
        choices = [c for chunk in chunks for c in chunk.get("choices") or [] if not c.get("index")]
        finish = next(
            (str(choice["finish_reason"]) for choice in choices if choice.get("finish_reason")), None
        )
        message = (choices[0].get("message") if choices else None) or _merge(
            [choice.get("delta") or {"content": choice.get("text")} for choice in choices]
        )
        if finish is None:
            raise stopped_short(message.get("content"))
        usage: Body = next((chunk["usage"] for chunk in reversed(chunks) if chunk.get("usage")), {})
        return Reply(
            read_message(message),
            finish=finish,
            input_tokens=whole(usage.get("prompt_tokens")),
            output_tokens=whole(usage.get("completion_tokens")),
        )


class Completions(ChatCompletions):
    not_options = (*ChatCompletions.not_options, "prompt")

    def read_messages(self, body: Body) -> list[Message]:
        return [Message(role="user", content=read_content(body.get("prompt")))]


def _merge(deltas: list[Body]) -> Body:
    calls: list[Body] = []
    growing: dict[int | None, Body] = {}
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or []):
        function = piece.get("function") or {}
        call = growing.get(piece.get("index"))
        # Some servers give every call index 0, so a name with another id, or none, starts a new one.
        if call is None or (function.get("name") and call["name"] and piece.get("id", "") != call["id"]):
            call = growing[piece.get("index")] = {"id": piece.get("id"), "name": "", "arguments": ""}
            calls.append(call)
        call["name"] = call["name"] or function.get("name")
        call["arguments"] += as_text(function.get("arguments") or "")
    return {"content": "".join(read_content(delta.get("content")) for delta in deltas), "tool_calls": calls}
