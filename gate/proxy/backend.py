"""Answers a model call: from the cache where it can, from the server where it must."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial

from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.ollama.catalog import Catalog
from gate.proxy.cache import Answer, ReplyCache, cache_key
from gate.proxy.faults import Fault
from gate.proxy.forwarding import new_client
from gate.proxy.hosted import read_host
from gate.proxy.misses import Misses
from gate.proxy.pool import Pool
from gate.proxy.session import Session
from gate.proxy.upstream import Upstream
from gate.store.files import home
from gate.trace.dialects.base import Body, BrokenReply, Dialect, Reply
from gate.verdict.results import Model
from gate.verdict.trials import Side


class NotCached(Exception):
    """The trial was to cost no model time, and this call would."""


@dataclass(frozen=True)
class Served:
    answer: Answer
    reply: Reply | None
    cached: bool
    digest: str | None = None
    # In the cache.
    key: str | None = None


class Backend:
    def __init__(self, settings: Settings, timed: bool = False) -> None:
        """`timed` is for a run with time budgets, which needs each call's exact time."""
        self._settings, self._timed = settings, timed
        url = settings.openai_url
        self._host = read_host(url, settings.cache_hosted, os.environ) if url else None
        self.catalog = Catalog(settings.ollama_url)
        self.cache = None if settings.no_cache else ReplyCache(settings.cache_dir or home() / "replies")
        self.misses = Misses(self.cache) if self.cache else None
        # For the report. It is complete once the backend is closed.
        self.notes: list[str] = []
        self._http = new_client()
        self.connect = partial(
            Upstream, http=self._http, slots=settings.jobs, timeout=settings.timeout, timed=timed
        )
        self._pool: Pool | None = None
        self._hosted = self.connect(self._host.server) if self._host else None
        self._lookup = asyncio.Lock()
        self._flying: dict[str, asyncio.Event] = {}
        self._models: dict[tuple[str, Side], Model] = {}

    async def aclose(self) -> None:
        with closing(self.catalog):
            await self._http.close()
        if self.cache and self.misses:
            self.cache.trim(self._settings.cache_size * 1e6)
            self.notes += filter(None, [self.cache.trouble, self.misses.note])

    async def upstream(self) -> Pool:
        if self._pool is None:
            async with self._lookup:
                if self._pool is None:
                    servers = await asyncio.to_thread(self.catalog.servers)
                    self._pool = Pool([self.connect(server) for server in servers], self.notes)
        return self._pool

    def hosted(self, path: str, headers: Mapping[str, str], model: object, side: Side) -> Upstream | None:
        """The hosted API, if a request is meant for it. A model that the settings name is Ollama's."""
        if not self._host or (isinstance(model, str) and self.catalog.declares(model, side)):
            return None
        return self._hosted if self._host.takes(path, headers) else None

    async def call(
        self,
        path: str,
        body: Body,
        dialect: Dialect,
        session: Session,
        hosted: Upstream | None,
        headers: Mapping[str, str],
    ) -> Served:
        """Asks Ollama unless given `hosted`. Only `hosted` ever gets the headers."""
        upstream = hosted or await self.upstream()
        model = None if hosted else await self._model(body, session)
        if model:
            body = {**body, "model": model.name}

        async def fetch() -> Served:
            if session.cached_only:
                raise NotCached
            answer, reply = await upstream.call(path, body, dialect, headers if hosted else {})
            return Served(answer, reply, False)

        digest = model.digest if model else None
        identity = self._host.identity(headers) if hosted and self._host else digest
        if not (self.cache and identity):
            return replace(await fetch(), digest=digest)
        # The trial keeps sampled replies apart even where no seed does. Only chats are sampled.
        key = cache_key(upstream.server, identity, session.key if dialect.chats else None, path, body)
        return replace(await self._once(self.cache, key, dialect, fetch), digest=digest, key=key)

    async def _once(
        self, cache: ReplyCache, key: str, dialect: Dialect, fetch: Callable[[], Awaitable[Served]]
    ) -> Served:
        # Base and head often ask the same thing at the same moment. The second waits for the first.
        while key in self._flying:
            await self._flying[key].wait()
        if (answer := cache.get(key)) and (answer.alone or not self._timed):
            with suppress(BrokenReply):
                return Served(answer, dialect.read_reply(answer.body), True)
        self._flying[key] = asyncio.Event()
        try:
            served = await fetch()
            if served.reply:
                cache.put(key, served.answer, served.reply.message.model_dump_json())
            return served
        finally:
            self._flying.pop(key).set()

    async def _model(self, body: Body, session: Session) -> Model | None:
        name = body.get("model")
        if not name or not isinstance(name, str):
            return None
        asked = name, session.side
        if asked not in self._models:
            async with self._lookup:
                if asked not in self._models:
                    if not (
                        found := await asyncio.to_thread(self.catalog.model, *asked, session.cached_only)
                    ):
                        raise NotCached
                    self._models[asked] = found
        model = self._models[asked]
        if body.get("tools") and model.capabilities and "tools" not in model.capabilities:
            raise BadInput(
                f"The agent gives tools to {name}, which does not support tools. Choose a model that does."
            )
        if session.needs_vision and model.capabilities and "vision" not in model.capabilities:
            raise Fault(f"the run has images, which {name} cannot see. Choose a model with vision")
        return model
