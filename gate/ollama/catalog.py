"""The run's model server and each side's models, brought up when first needed."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gate.errors import BadInput, Outage
from gate.ollama.address import Server, normalise_url
from gate.ollama.sources import full_name, parse_spec
from gate.store.files import home
from gate.store.git import Revision
from gate.verdict.results import Model
from gate.verdict.trials import Side


class NoModel(Outage):
    """An agent asked for a model that cannot be had."""


class Catalog:
    def __init__(self, urls: list[str]) -> None:
        self._urls = list(dict.fromkeys(urls))
        self._stack = ExitStack()
        self._starting = threading.Lock()
        self.running: list[Server] = []
        self._models: dict[str, Model] = {}
        self._declared: set[str] = set()
        # Models that only the base uses: what it calls each, and how to get it if the verdict needs it.
        self._base_only: dict[str, tuple[str, str, Path]] = {}

    @property
    def version(self) -> str | None:
        return self.running[0].version if self.running else None

    def close(self) -> None:
        """Stops any server that was started."""
        self._stack.close()

    def servers(self) -> list[Server]:
        # Ollama's client is slow to import, and many commands never need a server.
        from gate.ollama.server import ollama_server

        with self._starting, _interruptible():
            if not self.running:
                servers = [
                    self._stack.enter_context(ollama_server(url, home())) for url in self._urls or [""]
                ]
                if len({server.version for server in servers}) > 1:
                    raise BadInput("The servers run different versions of Ollama. Upgrade them alike.")
                self.running = servers
        return self.running

    def _ready(self, spec: str, folder: Path) -> Model:
        from gate.ollama.models import ready_model

        with _interruptible():
            return _the_same([ready_model(server, spec, home(), folder) for server in self.servers()])

    def _find(self, name: str) -> Model | None:
        from gate.ollama.models import find_model

        found = [model for server in self.servers() if (model := find_model(server, name))]
        return _the_same(found) if len(found) == len(self.servers()) else None

    def ready(self, spec: str) -> Model:
        """The agent may then ask for the model by its name or by `spec`."""
        model = self._ready(spec, Path.cwd())
        self._models[spec] = self._models[model.name] = model
        self._declared |= {full_name(spec), full_name(model.name)}
        return model

    def forget_base(self) -> None:
        self._base_only.clear()

    def offer_to_base(self, spec: str, root: Path, base: Revision) -> str:
        """Notes a model of the base's settings, and gives the name that the base asks for it by."""
        # Weights that git does not track exist only in the working tree.
        source = spec.partition("=")[2] or spec
        tracked = (root / source).exists() and base.differs(Path(source))
        if spec in self._models and not tracked:
            return self._models[spec].name
        folder = root if tracked or not Path(source).exists() else Path.cwd()
        parsed = parse_spec(spec, folder)
        # Where both sides call different models by one name, the server needs two names.
        served = parsed.name.partition(":")[0] + "-base" if parsed.name in self._models else parsed.name
        order = spec if served == parsed.name else f"{served}={parsed.text}"
        self._base_only[spec] = self._base_only[parsed.name] = served, order, folder
        return parsed.name

    def model(self, name: str, side: Side, cached_only: bool) -> Model | None:
        """None where it would have to be fetched, for a trial that is to cost nothing."""
        if side == "base" and name in self._base_only:
            served, spec, folder = self._base_only[name]
            if cached_only and self._find(served) is None:
                return None
            return self._ready(spec, folder)
        model = self._models.get(name) or self._find(name)
        if model is None:
            raise NoModel(
                f"The agent asked for the model {name!r}, which Ollama does not have. "
                f"Add --model {name}, or --hosted with its provider if it is a hosted model."
            )
        if side == "head":
            self._models[name] = model
        return model

    def declares(self, name: str, side: Side) -> bool:
        return full_name(name) in self._declared or (side == "base" and name in self._base_only)

    def may_have(self, name: str, side: Side) -> bool:
        """Whether the settings name the model, or a server is already there to ask."""
        if self._urls or self.running or self.declares(name, side):
            return True
        from gate.ollama.api import version

        return bool(version(normalise_url(os.environ.get("OLLAMA_HOST", ""))))

    def used(self) -> list[Model]:
        return list({model.name: model for model in self._models.values()}.values())


@contextmanager
def _interruptible() -> Iterator[None]:
    """An event loop would hold Ctrl-C back until a download has ended."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _the_same(copies: list[Model]) -> Model:
    """A call may go to any server, so each must have the very same model."""
    if len({model.digest for model in copies}) > 1:
        raise BadInput(f"The servers have different versions of {copies[0].name}. Pull it again on each.")
    return copies[0]
