"""Ollama's own API."""

from typing import Any

from gate.trace.dialects.base import Body, Dialect, Reply, joined, reply_of, said_by, stopped_short, whole


class Chat(Dialect):
    native = True

    def prepare(self, body: Body, seed: int) -> tuple[Body, int | None]:
        options = body.get("options") or {}
        if not isinstance(options, dict):
            return body, None
        # To Ollama, -1 means "pick one at random".
        if options.get("seed") in (None, -1):
            options = {**options, "seed": seed}
        return {**body, "options": options}, whole(options["seed"])

    def read_chunks(self, chunks: list[Body]) -> Reply:
        last = chunks[-1]
        merged = joined([chunk.get("message") or _generated(chunk) for chunk in chunks])
        if not last.get("done"):
            raise stopped_short(merged.get("content"), merged.get("thinking"))
        nanoseconds = last.get("prompt_eval_duration", 0) + last.get("eval_duration", 0)
        return Reply(
            reply_of([merged]),
            finish=last.get("done_reason") and str(last["done_reason"]),
            input_tokens=whole(last.get("prompt_eval_count")),
            output_tokens=whole(last.get("eval_count")),
            seconds=nanoseconds / 1e9 or None,
        )


class Generate(Chat):
    not_options = (*Chat.not_options, "system", "prompt", "images")

    def conversation(self, body: Body) -> Any:
        asked = [each | {"images": body.get("images")} for each in said_by("user", body.get("prompt"))]
        return [*said_by("system", body.get("system")), *asked]


def _generated(chunk: Body) -> Body:
    return {
        "content": chunk.get("response"),
        "thinking": chunk.get("thinking"),
        "tool_calls": chunk.get("tool_calls"),
    }
