"""Answers a model call: from the cache where it can, from the server where it must."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import aiohttp

from gate.errors import BadInput
from gate.records.serving import Model, Server
from gate.records.trials import Side
from gate.serving.cache import Answer, ReplyCache, cache_key
from gate.serving.dialects.base import Body, Dialect, Reply
from gate.serving.session import Session
from gate.serving.upstream import Upstream


class Catalog(Protocol):
    """The server and its models. Both may block, and are asked only when a call needs them."""

    def server(self) -> Server: ...

    def model(self, name: str, side: Side, cached_only: bool) -> Model: ...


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
    def __init__(self, catalog: Catalog, cache: ReplyCache | None, slots: int, timeout: float) -> None:
        self._catalog = catalog
        self._cache = cache
        self._http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        self._connect = partial(Upstream, http=self._http, slots=slots, timeout=timeout)
        self._upstream: Upstream | None = None
        self._lookup = asyncio.Lock()
        self._flying: dict[str, asyncio.Event] = {}
        self._models: dict[tuple[str, Side], Model] = {}

    async def close(self) -> None:
        await self._http.close()

    async def upstream(self) -> Upstream:
        if self._upstream is None:
            async with self._lookup:
                self._upstream = self._upstream or self._connect(
                    await asyncio.to_thread(self._catalog.server)
                )
        return self._upstream

    async def call(self, path: str, body: Body, dialect: Dialect, session: Session) -> Served:
        upstream = await self.upstream()
        model = await self._model(body, session)
        if model:
            body = {**body, "model": model.name}

        async def fetch() -> Served:
            if session.cached_only:
                raise NotCached
            answer, reply = await upstream.call(path, body, dialect)
            return Served(replace(answer, seconds=(reply and reply.seconds) or answer.seconds), reply, False)

        digest = model.digest if model else None
        if not (self._cache and digest):
            return replace(await fetch(), digest=digest)
        key = cache_key(upstream.server, digest, session.key, path, body)
        return replace(await self._once(self._cache, key, dialect, fetch), digest=digest, key=key)

    async def _once(
        self, cache: ReplyCache, key: str, dialect: Dialect, fetch: Callable[[], Awaitable[Served]]
    ) -> Served:
        # Base and head often ask the same thing at the same moment. The second waits for the first.
        while key in self._flying:
            await self._flying[key].wait()
        if answer := cache.get(key):
            return Served(answer, dialect.read_reply(answer.body), True)
        self._flying[key] = asyncio.Event()
        try:
            served = await fetch()
            if served.reply:
                cache.put(key, served.answer)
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
                    self._models[asked] = await asyncio.to_thread(
                        self._catalog.model, *asked, session.cached_only
                    )
        model = self._models[asked]
        if body.get("tools") and model.capabilities and "tools" not in model.capabilities:
            raise BadInput(
                f"The agent gives tools to {name}, which does not support tools. Choose a model that does."
            )
        return model
