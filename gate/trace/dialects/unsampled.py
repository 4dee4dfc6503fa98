"""Embeddings and decisions. They are cached and retried, but are no step of a trace."""

from gate.trace.dialects.base import Body, BrokenReply, Dialect, Reply
from gate.trace.messages import Message


class Unsampled(Dialect):
    chats = False

    def __init__(self, field: str) -> None:
        self._field = field

    def read_chunks(self, chunks: list[Body]) -> Reply:
        if self._field not in chunks[0]:
            raise BrokenReply(f"the reply holds no {self._field}")
        return Reply(Message(role="assistant"))
