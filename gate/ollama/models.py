"""Makes a model ready on a server, fetching or importing it only when it is missing or stale."""

import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from gate.console import say
from gate.errors import BadInput, GateError, Outage
from gate.ollama import api, hub
from gate.ollama.address import Server
from gate.ollama.blobs import discard_blobs, file_digest, remembered_digest
from gate.ollama.convert import importable
from gate.ollama.locks import claim, locked
from gate.ollama.sources import Repository, Spec, full_name, parse_spec
from gate.ollama.templates import RECIPES
from gate.ollama.weights import (
    DEFAULT_QUANT,
    Weights,
    create_model,
    quantisation,
    read_weights,
    upload_weights,
)
from gate.verdict.results import Model

# A model that the gate makes carries a note of its source beside its licence, the one free-text
# field that Ollama stores. The note travels with the model, so it cannot get out of step with it.
_MADE_HERE = "Imported by agent-regression-gate from"


def find_model(server: Server, name: str) -> Model | None:
    """None when the server lists its models and this is not among them."""
    digests = api.digests(server)
    if digests is not None and full_name(name) not in digests:
        return None
    return Model(
        name=name,
        digest=(digests or {}).get(full_name(name)),
        capabilities=api.show(server, name).get("capabilities"),
    )


def ready_model(server: Server, spec: str, home: Path, root: Path) -> Model:
    """`root` is the folder that relative paths start from."""
    job = _Job(server, parse_spec(spec, root), home)
    if isinstance(job.spec.source, Path):
        return job.from_disk(job.spec.source)
    return job.from_network(job.spec.source)


@dataclass(frozen=True)
class _Job:
    server: Server
    spec: Spec
    home: Path

    def from_disk(self, path: Path) -> Model:
        weights = read_weights(path, DEFAULT_QUANT, lambda file: remembered_digest(file, self.home))
        note = _note("local files", list(weights.digests.values()), weights.fields, weights.quant)

        def make() -> None:
            say(f"Importing {self.spec.text} as {self.spec.name}")
            self._import(weights, note)

        return self._ensure(note, make)

    def from_network(self, repository: Repository | None) -> Model:
        if repository:
            note = _note(str(repository), RECIPES)
            return self._ensure(note, lambda: self._fetch(repository, note))
        # A second name for a model has to follow it when the user pulls a newer one.
        original = self._pulled(self.spec.text)
        if not self._renamed:
            return original
        note = _note(self.spec.text, original.digest)
        return self._ensure(note, lambda: self._copy(self.spec.text, note))

    @property
    def _renamed(self) -> bool:
        typed = self.spec.text.removeprefix("https://").rstrip("/")
        return isinstance(self.spec.source, Path) or full_name(typed) != full_name(self.spec.name)

    def _ensure(self, note: str, make: Callable[[], None]) -> Model:
        name = self.spec.name

        def replace() -> Model:
            # One at a time: an import needs much disk, and clears up blobs that no model uses yet.
            with locked(self.home, "models"):
                if find_model(self.server, name):
                    # Frees the stale weights, which replacing the model would leave on disk.
                    api.delete(self.server, name)
                make()
            return self._found(name)

        return claim(self.home, full_name(name), lambda: self._current(note), replace)

    def _current(self, note: str) -> Model | None:
        model = find_model(self.server, self.spec.name)
        if model is None:
            return None
        shown = api.show(self.server, model.name)
        notes = str(shown.get("license", ""))
        if _MADE_HERE in notes:
            return model if note in notes else None
        if not self._renamed:
            return model
        if model.digest is None and not shown.get("remote_host"):
            return None
        raise BadInput(
            f"The server already has a model called {model.name} that the gate did not import, and will not "
            f"overwrite. Choose another name with NAME={self.spec.text}, or remove it with `ollama rm`."
        )

    def _pulled(self, name: str) -> Model:
        if model := find_model(self.server, name):
            return model
        with locked(self.home, "models"):
            try:
                self._pull(name)
            except GateError as error:
                if close := get_close_matches(full_name(name), self._installed(), 1, 0.9):
                    raise type(error)(f"{error} Did you mean {close[0]}, which is installed?") from None
                raise
        return self._found(name)

    def _installed(self) -> list[str]:
        with suppress(Outage):
            return list(api.digests(self.server) or ())
        return []

    def _pull(self, name: str) -> None:
        if not find_model(self.server, name):
            say(f"Pulling {name}")
            api.pull(self.server, name)

    def _copy(self, original: str, note: str) -> None:
        if full_name(original) != full_name(self.spec.name):
            api.create(self.server, self.spec.name, {"from": original, "license": [note]})

    def _found(self, name: str) -> Model:
        if model := find_model(self.server, name):
            return model
        raise Outage(f"Ollama reported success but does not list {name}. Check its log, then run again.")

    def _fetch(self, repository: Repository, note: str) -> None:
        if not repository.bare:
            self._from_hub(repository, note)
            return
        try:
            self._pull(self.spec.text)
        except GateError as from_registry:
            say(f"Ollama's registry did not supply {self.spec.text}; trying {repository}")
            try:
                self._from_hub(repository, note)
            except GateError as from_hub:
                kind = type(from_registry) if isinstance(from_hub, BadInput) else Outage
                raise kind(f"{from_registry}\n{from_hub}") from from_hub
        else:
            self._copy(self.spec.text, note)

    def _from_hub(self, repository: Repository, note: str) -> None:
        names = hub.files_to_convert(repository)
        if names is None:
            original = str(repository) if self._renamed or repository.bare else self.spec.name
            self._pull(original)
            self._copy(original, note)
            return
        quant = quantisation(repository.quant)
        # A fixed place, so that an interrupted download resumes.
        folder = self.home / "downloads" / repository.id.replace("/", "--")
        say(f"Downloading {repository}")
        hub.download(repository, names, folder)
        say(f"Importing it as {self.spec.name} ({quant or 'f16'}); this happens once")
        self._import(read_weights(folder, quant, file_digest), note, download=folder)

    def _import(self, given: Weights, note: str, download: Path | None = None) -> None:
        with importable(self.server, given, self.home) as weights:
            try:
                upload_weights(self.server, weights)
                if download:
                    # Converting needs room for two more copies.
                    shutil.rmtree(download)
                create_model(self.server, self.spec.name, weights, note)
            finally:
                discard_blobs(weights.digests.values(), self.home)


def _note(source: str, *inputs: object) -> str:
    fingerprint = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
    return f"{_MADE_HERE} {source} ({fingerprint[:32]})"
