"""Embeddings, in Ollama's and OpenAI's style. They are cached and retried, but are no step of a trace."""

from gate.records.messages import Message
from gate.serving.dialects.base import Body, BrokenReply, Dialect, Reply


class Embeddings(Dialect):
    chats = False

    def read_chunks(self, chunks: list[Body]) -> Reply:
        if not chunks[0].keys() & {"embeddings", "embedding", "data"}:
            raise BrokenReply("the reply holds no embeddings")
        return Reply(Message(role="assistant"))
