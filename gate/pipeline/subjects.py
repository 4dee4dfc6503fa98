"""Gets each side's agent, and the models behind it, ready to run."""

from pathlib import Path

from gate.errors import BadInput
from gate.pipeline.base import Footing
from gate.pipeline.catalog import Catalog
from gate.pipeline.lanes import Subject
from gate.records.settings import AGENT_KINDS, Settings
from gate.replay.agents import launch_for


def head_subject(settings: Settings, catalog: Catalog) -> Subject:
    launch_for(settings, Path.cwd())
    if settings.ollama_url:
        catalog.server()
    models = [catalog.ready(spec) for spec in settings.model]
    return Subject(settings, Path.cwd(), models[0].name if models else None)


def base_subject(footing: Footing, catalog: Catalog, timeout: float) -> Subject:
    assert footing.revision and footing.base
    revision, settings = footing.revision, footing.base.settings
    checkout = footing.checkout
    root = checkout.place(Path.cwd())
    if not root.is_dir():
        raise BadInput(f"it has no folder {Path.cwd().name}")
    # The agent used to be named by a flag, and this change moves that into gate.toml.
    named = settings if any(getattr(settings, kind) for kind in AGENT_KINDS) else footing.head.settings
    agent = {kind: checkout.redirect(value) for kind in AGENT_KINDS if (value := getattr(named, kind))}
    names = [catalog.offer_to_base(spec, root, revision.differs) for spec in settings.model or named.model]
    return Subject(
        settings.model_copy(update={**agent, "timeout": timeout}), root, next(iter(names), None), checkout
    )
