"""What is known about the model server and its models."""

from gate.store.records import Record


class Server(Record):
    url: str
    version: str
    # Server settings that shape output. Known only for a server that the gate started.
    settings: dict[str, str] = {}
    # How many requests it answers at once, where that is known.
    slots: int | None = None
    # An OpenAI-compatible API that is not Ollama. Its address includes the /v1.
    hosted: bool = False
