"""Embeddings and decisions. They are cached and retried, but are no step of a trace."""

from gate.records.messages import Message
from gate.serving.dialects.base import Body, BrokenReply, Dialect, Reply


class Unsampled(Dialect):
    chats = False

    def __init__(self, field: str) -> None:
        self._field = field

    def read_chunks(self, chunks: list[Body]) -> Reply:
        if self._field not in chunks[0]:
            raise BrokenReply(f"the reply holds no {self._field}")
        return Reply(Message(role="assistant"))
