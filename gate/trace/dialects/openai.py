"""OpenAI's chat completions, and the plain ones before them."""

from typing import Any

from gate.text import as_text
from gate.trace.dialects.base import Body, Dialect, Reply, joined, reply_of, said_by, stopped_short, whole


class ChatCompletions(Dialect):
    def prepare(self, body: Body, seed: int) -> tuple[Body, int | None]:
        seeded = body if body.get("seed") is not None else {**body, "seed": seed}
        return seeded, whole(seeded["seed"])

    def read_chunks(self, chunks: list[Body]) -> Reply:
        every = [choice for chunk in chunks for choice in chunk.get("choices") or []]
        choices = [choice for choice in every if not choice.get("index")]
        finish = next(
            (str(choice["finish_reason"]) for choice in choices if choice.get("finish_reason")), None
        )
        message = (choices[0].get("message") if choices else None) or _merge(
            [choice.get("delta") or {"content": choice.get("text")} for choice in choices]
        )
        if finish is None:
            raise stopped_short(message.get("content"))
        usage: Body = next((chunk["usage"] for chunk in reversed(chunks) if chunk.get("usage")), {})
        # The agent may act on any of several choices.
        others = [
            reply_of([c.get("message") or c.get("delta") or {"content": ""}]) for c in every if c.get("index")
        ]
        has_calls = any(other.calls or other.unknown for other in others)
        unread = [{"type": "a call in another choice"}] if has_calls else []
        return Reply(
            reply_of([message, *unread]),
            finish=finish,
            input_tokens=whole(usage.get("prompt_tokens")),
            output_tokens=whole(usage.get("completion_tokens")),
        )


class Completions(ChatCompletions):
    not_options = (*ChatCompletions.not_options, "prompt")

    def conversation(self, body: Body) -> Any:
        return said_by("user", body.get("prompt"))


def _merge(deltas: list[Body]) -> Body:
    message = joined(deltas)
    calls: list[tuple[Body, list[Body]]] = []
    growing: dict[int | None, tuple[Body, list[Body]]] = {}
    for piece in message.get("tool_calls") or []:
        spec = piece.get("function") or piece.get("custom") or {}
        call = growing.get(piece.get("index"))
        # Some servers give every call index 0, so a name with another id, or none, starts a new one.
        if call is None or (spec.get("name") and _name(call[1]) and piece.get("id", "") != call[0].get("id")):
            call = growing[piece.get("index")] = piece, []
            calls.append(call)
        call[1].append(spec)
    made = [start | {"custom" if "custom" in start else "function": _spec(specs)} for start, specs in calls]
    older = message.get("function_call")
    return message | {"tool_calls": made, "function_call": older and _spec(older)}


def _name(pieces: list[Body]) -> Any:
    return next((piece["name"] for piece in pieces if piece.get("name")), None)


def _spec(pieces: list[Body]) -> Body:
    written = (as_text(piece.get("arguments") or piece.get("input") or "") for piece in pieces)
    return {"name": _name(pieces), "arguments": "".join(written)}
