"""A model that the gate chooses: one to try in place of the agent's own, or one that plays the user."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from yarl import URL

from gate.dataset.settings import Settings
from gate.ollama.catalog import Catalog
from gate.proxy.cache import Answer
from gate.proxy.forwarding import HOSTED, Incoming
from gate.proxy.hosted import Host, Hosts, NotAllowed
from gate.proxy.providers import PROVIDERS, maker_of
from gate.proxy.translation import as_chat_request, in_dialect
from gate.trace.dialects.base import Body, Reply

# Where each provider takes chat completions, after its address.
_CHAT_PATHS = {"azure": "/openai/v1/chat/completions", "gemini": "/v1beta/openai/chat/completions"}
_CHAT = "/v1/chat/completions"


def hosted_name(spec: str, settings: Settings) -> tuple[str, str] | None:
    """The provider and its name for the model, or None for a model on Ollama."""
    provider, _, name = spec.partition(":")
    if name and provider in PROVIDERS:
        return provider, name
    if any(spec in (each, each.partition("=")[0]) for each in settings.model) or re.search("[=:/]", spec):
        return None
    maker = maker_of(spec)
    return (maker or "openai", spec) if maker or settings.openai_url else None


def unmoved(spec: str, base: Settings, head: Settings) -> str:
    """Names the model that the base means by `spec`, also where the head gives that name to another."""
    old, new = ([each for each in side.model if each.startswith(f"{spec}=")] for side in (base, head))
    if old == new:
        return spec
    if hosted := hosted_name(spec, base):
        return ":".join(hosted)
    return f"{spec.partition(':')[0]}-base={old[0].partition('=')[2] if old else spec}"


class Redirected(NamedTuple):
    request: Incoming
    host: Host | None
    # Gives the reply in the form that the agent asked for, where the model speaks another API.
    translate: Callable[[Reply], Answer] | None = None


@dataclass(frozen=True)
class Target:
    name: str
    host: Host | None
    hosts: Hosts

    @classmethod
    def ready(cls, spec: str, settings: Settings, hosts: Hosts, catalog: Catalog) -> "Target":
        if not (hosted := hosted_name(spec, settings)):
            return cls(catalog.ready(spec).name, None, hosts)
        if not (host := hosts.named(hosted[0])):
            raise NotAllowed(*hosted, caller="The gate is to call")
        return cls(hosted[1], host, hosts)

    def chat(self, body: Body) -> Incoming:
        """A request for chat completions, which every provider takes."""
        path, headers = _CHAT, {"Content-Type": "application/json"}
        if self.host:
            path = f"{HOSTED}{self.host.name}{_CHAT_PATHS.get(self.host.name, '/chat/completions')}"
            headers |= self.hosts.authorisation(self.host.name)
        return Incoming("POST", URL(path), headers, json.dumps({**body, "model": self.name}).encode())

    def instead(self, request: Incoming, body: Body, own: Host | None) -> Redirected:
        """`own` is where the agent's request would have gone. Its keys go nowhere else."""
        if request.path == _CHAT:
            body = self._with_its_limit(body)
        if (own and own == self.host) or (self.host is None and request.suits_ollama):
            return Redirected(request.for_model(self.name, body), self.host)
        if request.path == _CHAT:
            return Redirected(self.chat(body), self.host)
        assert request.dialect
        sent = self.chat(self._with_its_limit(as_chat_request(request.dialect.read_prompt(body))))
        return Redirected(sent, self.host, lambda reply: in_dialect(request, reply))

    def _with_its_limit(self, body: Body) -> Body:
        """OpenAI's newer models refuse max_tokens, and Ollama ignores the name that they want."""
        names = ("max_tokens", "max_completion_tokens")
        own = names[bool(self.host) and maker_of(self.name) == "openai"]
        return {
            own if key in names else key: value for key, value in body.items() if key not in names or value
        }


@dataclass
class Swap:
    """Puts the target in place of one of the agent's models, or of all that it chats with."""

    target: Target
    only: str | None
    # The models that the agent has asked for.
    seen: set[str]

    def applies(self, model: str | None) -> bool:
        self.seen.add(model or "")
        return self.only is None or self.only.removesuffix(":latest") == (model or "").removesuffix(":latest")
