"""Ollama's own API."""

from gate.records.messages import Message, read_message
from gate.records.text import as_text
from gate.serving.dialects.base import Body, Dialect, Reply, stopped_short, whole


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
        parts = [chunk.get("message") or {"content": chunk.get("response")} for chunk in chunks]
        merged = {
            "content": "".join(part.get("content") or "" for part in parts),
            "tool_calls": [call for part in parts for call in part.get("tool_calls") or []],
        }
        if not last.get("done"):
            raise stopped_short(merged["content"], "".join(part.get("thinking") or "" for part in parts))
        nanoseconds = last.get("prompt_eval_duration", 0) + last.get("eval_duration", 0)
        return Reply(
            read_message(merged),
            finish=last.get("done_reason") and str(last["done_reason"]),
            input_tokens=whole(last.get("prompt_eval_count")),
            output_tokens=whole(last.get("eval_count")),
            seconds=nanoseconds / 1e9 or None,
        )


class Generate(Chat):
    not_options = (*Chat.not_options, "system", "prompt")

    def read_messages(self, body: Body) -> list[Message]:
        texts = (("system", body.get("system")), ("user", body.get("prompt")))
        return [Message(role=role, content=as_text(text)) for role, text in texts if text]
