"""What every chat API has to tell the proxy."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from gate.store.decoding import load_json
from gate.store.records import listed
from gate.text import as_text, clip
from gate.trace.messages import Message
from gate.trace.reader import as_reply, read_messages, read_tools
from gate.trace.traces import ModelCall, Prompt

Body = dict[str, Any]

# Ollama stops a model after 31 equal tokens. Newer releases say this; older ones only end the reply.
REPEAT_LIMIT = "token repeat limit reached"
_REPEATS = re.compile(r"\A(?:\s{30}|\s*(\S{1,32}?)(?:\s*\1){29})")


class BrokenReply(ValueError):
    """A 200 whose body holds an error, or stops short."""


@dataclass(frozen=True)
class Reply:
    message: Message
    finish: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # The server's own count, which leaves out queueing and loading the model.
    seconds: float | None = None

    def as_step(self, **more: Any) -> ModelCall:
        tokens = {"input_tokens": self.input_tokens, "output_tokens": self.output_tokens}
        return ModelCall(reply=self.message, finish=self.finish, **tokens | more)


class Dialect(ABC):
    # Keys that carry the conversation, or that cannot change what the model writes.
    not_options: tuple[str, ...] = (
        "model",
        "messages",
        "tools",
        "functions",
        "stream",
        "stream_options",
        "keep_alive",
    )
    # Whether a call is a step of the trace.
    chats = True
    # Whether it is Ollama's own API, which takes `truncate` and `options`.
    native = False

    def prepare(self, body: Body, seed: int) -> tuple[Body, int | None]:
        """The request to send, and the seed in it. A seed that the agent chose is kept."""
        return body, None

    def is_repeatable(self, body: Body) -> bool:
        """Whether the request leaves nothing to chance: it is greedy, or has the agent's own seed."""
        options = body.get("options") if self.native else body
        if not isinstance(options, dict):
            return False
        own_seed = self.prepare(body, 1)[1] == self.prepare(body, 2)[1] is not None
        return own_seed or options.get("temperature") == 0 or options.get("top_k") == 1

    @abstractmethod
    def read_chunks(self, chunks: list[Body]) -> Reply:
        """Reads a whole reply, which is one chunk unless it was streamed."""

    def conversation(self, body: Body) -> Any:
        """A request's messages, its instructions included."""
        return body.get("messages")

    def offered(self, body: Body) -> Any:
        return body.get("tools") or body.get("functions")

    def read_messages(self, body: Body) -> list[Message]:
        return read_messages(self.conversation(body), "user", whole=True)

    def read_prompt(self, body: Body) -> Prompt:
        return Prompt(
            messages=self.read_messages(body),
            tools=read_tools(self.offered(body)),
            options={key: value for key, value in body.items() if key not in self.not_options},
        )

    def read_reply(self, data: bytes) -> Reply:
        try:
            chunks = read_json_chunks(data)
            if error := next((chunk for chunk in chunks if chunk.get("error")), None):
                raise BrokenReply(error_message(error))
            return self.read_chunks(chunks)
        except BrokenReply:
            raise
        except (ValueError, LookupError, TypeError, AttributeError):
            raise BrokenReply(f"an unreadable reply: {clip(data.decode(errors='replace'))!r}") from None


def reply_of(pieces: list[Any]) -> Message:
    return as_reply(read_messages(pieces, "assistant", whole=True))


def joined(deltas: list[Body]) -> Body:
    """A streamed message, whole. Texts and lists grow; a field that is new to the gate is kept too."""
    message: Body = {}
    for key in {key: None for delta in deltas for key in delta if key != "role"}:
        values = [delta[key] for delta in deltas if delta.get(key)]
        if all(isinstance(value, str) for value in values):
            message[key] = "".join(values) or None
        else:
            message[key] = [each for value in values for each in listed(value)]
    return message


def said_by(role: str, text: Any) -> list[Body]:
    return [{"role": role, "content": text}] if text else []


def stopped_short(*texts: object) -> BrokenReply:
    """For a reply with no end, given what the model had written."""
    if any(isinstance(text, str) and _REPEATS.match(text[::-1][:2000]) for text in texts):
        return BrokenReply(REPEAT_LIMIT)
    return BrokenReply("the reply ended before the model was done")


def error_text(data: bytes) -> str:
    try:
        return error_message(dict(listed(load_json(data))[0]))
    except (ValueError, TypeError, IndexError):
        return clip(data.decode(errors="replace"))


def whole(value: Any) -> int | None:
    return value if isinstance(value, int) else None


def error_message(body: Body) -> str:
    error = body.get("error", body)
    return clip(as_text(error.get("message", error) if isinstance(error, dict) else error), 500)


def read_json_chunks(data: bytes) -> list[Body]:
    """One JSON document, an array of them, JSON Lines, or server-sent events."""
    if data.lstrip().startswith(b"["):
        return list(load_json(data))
    if data.lstrip().startswith(b"{"):
        try:
            return [load_json(data)]
        except ValueError:
            return [load_json(line) for line in data.splitlines() if line.strip()]
    payloads = [line[5:].strip() for line in data.splitlines() if line.startswith(b"data:")]
    return [load_json(payload) for payload in payloads if payload and payload != b"[DONE]"]


class Unsampled(Dialect):
    chats = False

    def __init__(self, field: str) -> None:
        self._field = field

    def read_chunks(self, chunks: list[Body]) -> Reply:
        if self._field not in chunks[0]:
            raise BrokenReply(f"the reply holds no {self._field}")
        return Reply(Message(role="assistant"))
