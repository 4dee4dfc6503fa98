"""The hosted APIs that a run may use, and which of them a request is meant for."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from gate.dataset.launchers import framework_variables
from gate.dataset.settings import Settings
from gate.envfiles import env_files, folders_above, folders_below
from gate.errors import BadInput
from gate.ollama.address import Server
from gate.ollama.catalog import Catalog, NoModel
from gate.proxy.forwarding import HOSTED, OLLAMA, Incoming
from gate.proxy.providers import PLACEHOLDER_KEY, PROVIDERS, Provider, is_snapshot, maker_of
from gate.text import suggest
from gate.verdict.trials import Side

# Headers that choose what an API does with a request.
_SHAPE_OUTPUT = ("anthropic-beta", "anthropic-version", "openai-beta")
_OLLAMA_ADDRESSES = ("http://localhost:11434", "http://127.0.0.1:11434")
# Ollama speaks these two APIs itself, so their clients go to the proxy's root.
_ON_OLLAMA = ("openai", "anthropic")
_GEMINI_VERSION = "/v1beta"


class NotAllowed(NoModel):
    """The agent calls a hosted model, and the user has not said that it may."""

    def __init__(self, provider: str, model: str | None, caller: str = "The agent calls") -> None:
        self.provider, self.model, local = provider, model, ""
        if model and provider != "gemini":
            local = f" To run it on Ollama instead, add --model {model}=NAME."
        super().__init__(
            f"{caller} {f'the hosted model {model!r}' if model else provider}, and the gate spends "
            f'nothing unasked. To allow it, put hosted = ["{provider}"] in gate.toml, '
            f"or add --hosted {provider}.{local}"
        )


@dataclass(frozen=True)
class Host:
    name: str
    server: Server

    def identity(self, headers: Mapping[str, str]) -> str:
        shaping = sorted(f"{k.lower()}: {v}" for k, v in headers.items() if k.lower() in _SHAPE_OUTPUT)
        return "\n".join([self.server.url, *shaping])

    def never_changes(self, model: str | None) -> bool:
        """On Azure the name is the customer's own, whatever it looks like."""
        return self.name != "azure" and is_snapshot(model or "")


class Hosts:
    """Each request goes to the host that its client would have called anyway, so no key goes astray."""

    def __init__(self, settings: Settings) -> None:
        self._known, self._unclear = _variables(settings)
        self._allowed: dict[str, Host] = {}
        for spec in settings.hosted:
            self._allow(spec)
        # It names Anthropic's host, and so says nothing of where OpenAI's key may go.
        self._only_for_anthropic = False
        if settings.openai_url:
            self._allow_openai_url(hosted_server(settings.openai_url))

    def __iter__(self) -> Iterator[Host]:
        return iter(self._allowed.values())

    def for_request(self, request: Incoming, catalog: Catalog, side: Side = "head") -> Host | None:
        """None for Ollama, which has any model that the settings name."""
        if request.model and request.suits_ollama and catalog.declares(request.model, side):
            return None
        if request.host:
            if request.host not in self._allowed:
                raise NotAllowed(request.host, request.model)
            return self._allowed[request.host]
        if request.is_ollamas or not request.asked.startswith("/v1/"):
            return None
        if request.is_anthropics:
            return self._allowed.get("anthropic")
        key = request.headers.get("Authorization", "").rpartition(" ")[2]
        if self._only_for_anthropic and (key.startswith("sk-ant-") or key == self._key("anthropic")):
            return self._allowed.get("anthropic")
        return self._allowed.get("openai")

    def refusal(self, request: Incoming) -> NotAllowed | None:
        """For a model that Ollama lacks, where the request shows who has it."""
        provider = "anthropic" if request.is_anthropics else "openai"
        is_hosted = maker_of(request.model or "") or self._own_address(provider)
        if request.is_ollamas or request.host or not (is_hosted and request.path.startswith("/v1/")):
            return None
        return NotAllowed(provider, request.model)

    def named(self, name: str) -> Host | None:
        return self._allowed.get(name)

    def authorisation(self, name: str) -> dict[str, str]:
        """For a request that the gate makes itself. A provider's key goes only to the address beside it."""
        is_own = (
            name == "azure"
            or urlsplit(self._allowed[name].server.url)[:2] == urlsplit(self._address(name) or "")[:2]
        )
        key = ((self._key(name) if is_own else os.environ.get("GATE_HOSTED_KEY")) or "").strip()
        return {} if not key else {"api-key": key} if name == "azure" else {"Authorization": f"Bearer {key}"}

    def missing_key(self, name: str) -> str | None:
        return PROVIDERS[name].keys[0] if name in PROVIDERS and not self._key(name) else None

    def environment(self, proxy: str) -> dict[str, str]:
        """The variables that lead an agent's clients to the proxy, and let them start."""
        env = dict.fromkeys(("OLLAMA_HOST", "OLLAMA_BASE_URL", "OLLAMA_API_BASE"), proxy)
        for name, provider in PROVIDERS.items():
            own = f"{proxy}/v1" if name in _ON_OLLAMA else f"{proxy}{HOSTED}{name}"
            own += _GEMINI_VERSION * (name == "gemini")
            if provider.url or name in self._allowed or self._own_address(name):
                env |= {variable: own.removesuffix(end) for variable, end in provider.addresses.items()}
            # Some agents choose their provider by the keys that they find, so others get no placeholder.
            if name in _ON_OLLAMA or name in self._allowed:
                keys = {key: self._known[key] for key in provider.keys if key in self._known}
                env |= keys or {provider.keys[0]: PLACEHOLDER_KEY}
        # For an address that is spelt out in a Python agent's code (gate/capture/network.py).
        # A call to a provider that is not allowed comes too, and is refused.
        routes = {
            url.removesuffix(_GEMINI_VERSION): f"{proxy}{HOSTED}{name}"
            for name in sorted(PROVIDERS.keys() - self._allowed.keys())
            for url in (PROVIDERS[name].url, self._own_address(name))
            if url and not url.startswith(_OLLAMA_ADDRESSES)
        }
        routes |= {host.server.url: f"{proxy}{HOSTED}{name}" for name, host in self._allowed.items()}
        return env | {"GATE_ROUTES": json.dumps(routes | dict.fromkeys(_OLLAMA_ADDRESSES, proxy + OLLAMA))}

    def _allow(self, spec: str) -> None:
        name, _, url = spec.partition("=") if re.match(r"\w+(=|$)", spec) else ("", "", spec)
        name = name.lower()
        if name and name not in PROVIDERS:
            raise BadInput(
                f"hosted takes {', '.join(PROVIDERS)} or an API's address, not {name!r}"
                f"{suggest(name, PROVIDERS)}."
            )
        if name in self._unclear and not url:
            raise BadInput(
                f"The environment has one key for {name}, and .env has another with an address of its own. "
                f"Export {next(iter(PROVIDERS[name].addresses))} too, to say where the key may go."
            )
        if name and not (url := url or self._address(name) or ""):
            raise BadInput(
                "Azure OpenAI needs its address. Set AZURE_OPENAI_ENDPOINT, "
                'or write hosted = ["azure=https://NAME.openai.azure.com"].'
            )
        server = hosted_server(url, "/v1" if name in _ON_OLLAMA else "")
        if name == "gemini":
            server = server.model_copy(update={"url": server.url.removesuffix(_GEMINI_VERSION)})
        name = name or hashlib.sha256(server.url.encode()).hexdigest()[:8]
        self._allowed[name] = Host(name, server)

    def _allow_openai_url(self, server: Server) -> None:
        origin = urlsplit(server.url)[:2]
        if origin == urlsplit(self._address("anthropic") or "")[:2]:
            self._allowed.setdefault("anthropic", Host("anthropic", server))
            self._only_for_anthropic = origin != urlsplit(self._own_address("openai") or "")[:2]
        if not self._only_for_anthropic:
            self._allowed["openai"] = Host("openai", server)

    def _address(self, name: str) -> str | None:
        return self._own_address(name) or PROVIDERS[name].url

    def _own_address(self, name: str) -> str | None:
        given = (
            self._known[variable].strip().rstrip("/").removesuffix(end) + end
            for variable, end in PROVIDERS[name].addresses.items()
            if variable in self._known
        )
        return next(given, None)

    def _key(self, name: str) -> str | None:
        return next((self._known[key] for key in PROVIDERS[name].keys if key in self._known), None)


def hosted_server(url: str, default_path: str = "/v1") -> Server:
    try:
        parts = urlsplit(url.strip().strip("\"'"))
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in parts.netloc or parts.query or parts.fragment:
        raise BadInput(
            "--hosted, --openai-url and --judge-url take an http or https address with no password or query. "
            "Write it like https://api.openai.com/v1, and put the key in a variable such as OPENAI_API_KEY."
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions") or default_path
    return Server(url=parts._replace(path=path).geturl(), version="hosted", hosted=True)


def _variables(settings: Settings) -> tuple[dict[str, str], set[str]]:
    """What the agent would find of each provider without the gate, and for which that is unclear."""
    above = folders_above(settings.agent_folder)
    nearest = framework_variables(settings) or next(env_files(above, ".env"), {})
    exported = {name: value for name, value in os.environ.items() if value.strip()}
    known = nearest | exported
    folders = [*above, *folders_below(Path())]
    for pattern in (".env.local", ".env", ".env.*"):
        for file in env_files(folders, pattern):
            for provider in PROVIDERS.values():
                known |= _lent(provider, file, known)
    # The exported key may be for another host than the file's.
    unclear = {
        name
        for name, provider in PROVIDERS.items()
        if any(nearest.get(key, exported[key]) != exported[key] for key in exported.keys() & provider.keys)
        and not nearest.keys().isdisjoint(provider.addresses)
        and exported.keys().isdisjoint(provider.addresses)
    }
    return known, unclear


def _lent(provider: Provider, file: Mapping[str, str], known: Mapping[str, str]) -> dict[str, str]:
    """A file that the agent may not load gives a key and an address together, or neither."""
    if any(key in known for key in provider.keys) or not any(key in file for key in provider.keys):
        return {}
    names = (*provider.keys, *provider.addresses)
    return {name: file[name] for name in names if name in file and name not in known}
