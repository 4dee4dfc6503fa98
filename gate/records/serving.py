"""What is known about the model server and its models."""

from typing import Any

from gate.records.base import Record


class Server(Record):
    url: str
    version: str
    # Server settings that shape output. Known only for a server that the gate started.
    settings: dict[str, str] = {}
    # How many requests it answers at once, where that is known.
    slots: int | None = None
    # An OpenAI-compatible API that is not Ollama. Its address includes the /v1.
    hosted: bool = False


class Model(Record):
    name: str
    digest: str | None = None
    # None when the server does not say.
    capabilities: list[str] | None = None


class Completion(Record):
    """A reply to the gate's own question."""

    text: str = ""
    finish: str | None = None
    # Log probabilities, as the server gave them.
    tokens: list[Any] = []
    error: str | None = None
    # Asking again would not help.
    final: bool = False
