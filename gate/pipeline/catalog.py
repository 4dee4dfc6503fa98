"""The run's model server and models, brought up when first needed."""

from contextlib import ExitStack
from pathlib import Path

from gate.errors import Outage
from gate.pipeline.console import say
from gate.records.serving import Model, Server
from gate.records.settings import Settings
from gate.serving.models import find_model, ready_model
from gate.serving.server import ollama_server
from gate.store.config import home


class Catalog:
    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        self._url = settings.ollama_url
        self._stack = stack
        self.started: Server | None = None
        self._models: dict[str, Model] = {}

    def server(self) -> Server:
        self.started = self.started or self._stack.enter_context(ollama_server(self._url, home(), say))
        return self.started

    def ready(self, spec: str, root: Path) -> Model:
        """The agent may then ask for the model by its name or by `spec`."""
        model = ready_model(self.server(), spec, home(), root, say)
        self._models[spec] = self._models[model.name] = model
        return model

    def model(self, name: str) -> Model:
        if name not in self._models:
            if (model := find_model(self.server(), name)) is None:
                raise Outage(
                    f"The agent asked for the model {name!r}, which Ollama does not have. Add --model {name}."
                )
            self._models[name] = model
        return self._models[name]

    def used(self) -> list[Model]:
        return list({model.name: model for model in self._models.values()}.values())
