"""Tries an agent once, as far as its first model call. No model answers, so it costs nothing."""

import asyncio
import os
import re
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gate.dataset.cases import Case
from gate.dataset.settings import Settings
from gate.envfiles import env_files, folders_above, folders_below
from gate.errors import GateError
from gate.proxy.backend import Backend, ModelRequest, Served
from gate.proxy.cache import Answer
from gate.proxy.hosted import Host, NotAllowed
from gate.proxy.providers import PLACEHOLDER_KEY
from gate.proxy.session import Session
from gate.run.lanes import Lanes
from gate.run.sides import set_up_head
from gate.verdict.trials import Request

GREETING = "Hello! What can you help me with?"
_SECONDS = 45


@dataclass(frozen=True)
class Tried:
    # Why it did not get as far as a model.
    trouble: str | None = None
    # It gave an answer without one.
    answered: bool = False
    model: str | None = None
    # What `hosted` has to name. None for Ollama.
    provider: str | None = None
    # The keys of its input, where that is not text.
    keys: tuple[str, ...] = ()


class _Reached(Exception):
    def __init__(self, tried: Tried) -> None:
        self.tried = tried


class _NoModels(Backend):
    async def call(self, request: ModelRequest, session: Session, host: Host | None) -> Served:
        asked, refusal = request.incoming, self.hosts["head"].refusal(request.incoming)
        provider = host.name if host else refusal.provider if refusal else None
        raise _Reached(Tried(model=asked.model, provider=provider))

    async def server(self, host: Host | None) -> Any:
        return self

    async def send(self, method: str, path: str, data: bytes, headers: Mapping[str, str]) -> Answer:
        """Some clients ask about a model before they call it."""
        return Answer(200, "application/json", b'{"models": [], "data": [], "model_info": {}}', 0)


def try_agent(named: Mapping[str, str], hinted: list[str]) -> Tried:
    """`hinted` are providers that the source speaks of. Their clients do not start without a key."""
    # These addresses are never called.
    allowed = [f"{name}=http://{name}.invalid" for name in hinted if name in ("azure", "gemini")]
    settings = Settings.model_validate({**named, "timeout": _SECONDS, "no_cache": True, "hosted": allowed})
    tried = asyncio.run(_try(settings, GREETING))
    if several := re.search(r"Write the input as an object with: (.*)\.$", tried.trouble or ""):
        keys = tuple(several[1].split(", "))
        return replace(asyncio.run(_try(settings, dict.fromkeys(keys, GREETING))), keys=keys)
    return tried


def _guards(settings: Settings) -> dict[str, str]:
    """Only a Python agent's calls can be held back. Any other gets no way out, and no key that works."""
    if settings.agent:
        return {"GATE_PROBE": "1"}
    files = env_files([*folders_above(Path()), *folders_below(Path())])
    keys = {name for each in (os.environ, *files) for name in each if name.upper().endswith("API_KEY")}
    closed = dict.fromkeys(("HTTPS_PROXY", "https_proxy"), "http://127.0.0.1:0")
    return {"GATE_PROBE": "1", "NODE_USE_ENV_PROXY": "1", **closed, **dict.fromkeys(keys, PLACEHOLDER_KEY)}


async def _try(settings: Settings, input: Any) -> Tried:
    case = Case.model_construct(id="greeting", input=input)
    async with (
        aclosing(_NoModels(settings)) as backend,
        aclosing(Lanes(set_up_head(settings, backend.catalog), backend, 1, _guards(settings))) as lanes,
    ):
        lane = await lanes.add()
        try:
            trace = (await lane.replay(case, Request(case.id, "head", 1))).trace
        except (_Reached, GateError) as stop:
            # An agent may call its model as it is imported.
            reason = lane.proxy.session.reason or stop
            if isinstance(reason, NotAllowed):
                return Tried(model=reason.model, provider=reason.provider)
            return reason.tried if isinstance(reason, _Reached) else Tried(str(reason))
    assert trace
    if elsewhere := lane.proxy.session.elsewhere:
        return Tried(provider=elsewhere[0])
    return Tried(trace.error.message) if trace.error else Tried("it called no model", answered=True)
