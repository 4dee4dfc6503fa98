"""Gets the agent of the head and of the base, and the models behind each, ready to run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gate.agents.base import check_agent
from gate.agents.dependencies import Installed, install_base
from gate.agents.interpreter import find_python
from gate.dataset.config import with_files
from gate.dataset.settings import AGENT_KINDS, Settings
from gate.errors import BadInput
from gate.ollama.catalog import Catalog
from gate.proxy.backend import Backend
from gate.run.plan import Plan
from gate.store.checkout import Checkout
from gate.store.git import ask_git
from gate.verdict.trials import Side


@dataclass(frozen=True)
class AgentSetup:
    """The agent of one side."""

    settings: Settings
    # Leads from the user's repository to this side's files.
    checkout: Checkout
    # The name of its first model.
    model: str | None = None
    # For a base with packages of its own.
    installed: Installed = field(default_factory=Installed)

    @property
    def side(self) -> Side:
        return "head" if self.checkout.base == self.checkout.head else "base"


class Mix(NamedTuple):
    """The head with some of its edits taken back."""

    settings: Settings
    checkout: Checkout
    # The lists of dependencies that are not the head's, and by when their packages must be installed.
    manifests: list[Path]
    deadline: float


def set_up_head(settings: Settings, catalog: Catalog) -> AgentSetup:
    check_agent(settings)
    find_python(settings.python)
    settings = with_files(settings)
    if settings.ollama_url:
        catalog.servers()
    names = [catalog.ready(spec).name for spec in _specs(settings)]
    top = Path(ask_git(Path(), "rev-parse", "--show-toplevel") or ".").resolve()
    return AgentSetup(settings, Checkout(top, top), _first_model(settings, names))


def set_up_base(plan: Plan, backend: Backend, mix: Mix | None = None) -> AgentSetup:
    """A `mix` takes the base's place."""
    assert plan.revision and plan.base
    revision, head, catalog = plan.revision, plan.head.settings, backend.catalog
    settings = mix.settings if mix else plan.base.settings
    # The agent used to be named by a flag, and this change moves that into gate.toml.
    named = settings if any(getattr(settings, kind) for kind in AGENT_KINDS) else head
    # Either of these would compare the head with itself.
    if named.agent_url:
        raise BadInput("the gate cannot start a service at another revision. Compare with --baseline DIR.")
    if named.builtin and named.builtin is head.builtin:
        raise BadInput("it has no usable [builtin] in its gate.toml")
    if settings.openai_url and settings.openai_url != head.openai_url:
        raise BadInput("it uses another hosted API than the head. Compare with --baseline DIR.")
    checkout = mix.checkout if mix else plan.checkout
    root = checkout.place(Path.cwd())
    if not root.is_dir():
        raise BadInput(f"it has no folder {Path.cwd().name}")
    installed, python = Installed(), find_python(head.python, head.agent_folder)
    if manifests := mix.manifests if mix else plan.manifests:
        until = mix.deadline if mix else None
        installed = install_base(checkout, manifests, python, head.setup, head.agent_folder, until)
    update = {
        "agent": named.agent,
        "agent_cmd": named.agent_cmd,
        "model": settings.model or named.model,
        "python": str(installed.venv) if installed.venv else head.python,
        "context": named.context,
        "state": named.state,
        "varies": head.varies,
        # What either side may spend, the user has allowed.
        "hosted": [*settings.hosted, *head.hosted],
        "openai_url": head.openai_url,
        "read_only": head.read_only,
        "timeout": plan.settings.timeout,
        "proxy_port": 0,
    }
    settings = with_files(settings.model_copy(update=update), checkout)
    check_agent(settings)
    backend.set_base(settings)
    catalog.forget_base()
    names = [catalog.offer_to_base(spec, root, revision) for spec in _specs(settings)]
    return AgentSetup(settings, checkout, _first_model(settings, names), installed)


def _specs(settings: Settings) -> list[str]:
    """The models to make ready on Ollama."""
    own = None if settings.builtin_is_hosted or not settings.builtin else settings.builtin.model
    return [own, *settings.model] if own else settings.model


def _first_model(settings: Settings, names: list[str]) -> str | None:
    hosted = settings.builtin.model if settings.builtin_is_hosted and settings.builtin else None
    return hosted or next(iter(names), None)
