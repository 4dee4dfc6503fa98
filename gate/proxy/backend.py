"""Answers a model call: from the cache where it can, from the server where it must."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from gate.dataset.settings import Settings
from gate.errors import BadInput, Outage
from gate.ollama.catalog import Catalog, NoModel
from gate.proxy.cache import Answer, ReplyCache, cache_key
from gate.proxy.faults import Denied, Fault
from gate.proxy.forwarding import Incoming, new_client
from gate.proxy.hosted import Host, Hosts
from gate.proxy.misses import Misses
from gate.proxy.pool import Pool
from gate.proxy.preload import Preload
from gate.proxy.providers import maker_of
from gate.proxy.session import Session
from gate.proxy.targets import Target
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
    # Whether a later run can have it too.
    lasting: bool = False
    seed: int | None = None
    # The request without the text that varies.
    steady: Body | None = None
    varied: Collection[str] = ()


class ModelRequest(NamedTuple):
    incoming: Incoming
    # All that the model sees, and what to send where that is less.
    body: Body
    dialect: Dialect
    # For a request that has none of its own.
    seed: int = 0
    sent: Body | None = None


class _Keys(NamedTuple):
    # Without the text that varies, and with it where there is some.
    steady: str
    exact: str | None
    varied: set[str]


class Backend:
    def __init__(self, settings: Settings, timed: bool = False) -> None:
        """`timed` is for a run with time budgets, which needs each call's exact time."""
        self.settings, self._timed = settings, timed
        self.hosts: dict[Side, Hosts] = dict.fromkeys(("head", "base"), Hosts(settings))
        self.catalog = Catalog(settings.ollama_url)
        self.cache = None if settings.no_cache else ReplyCache(settings.cache_dir or home() / "replies")
        self.misses = Misses(self.cache) if self.cache else None
        # Replies that may not outlive the run are still shared within it, so that base and head get the same.
        self._scratch = TemporaryDirectory(prefix="gate-", ignore_cleanup_errors=True)
        self._passing = ReplyCache(Path(self._scratch.name))
        self._fetched: set[str] = set()
        self._contexts: dict[str, int | None] = {}
        # For the report. It is complete once the backend is closed.
        self.notes: list[str] = []
        self._http = new_client()
        self.connect = partial(
            Upstream, http=self._http, slots=settings.jobs, timeout=settings.timeout, timed=timed
        )
        self._pool: Pool | None = None
        self._preload: Preload | None = None
        self._hosted: dict[str, Upstream] = {}
        self._lookup = asyncio.Lock()
        self._flying: dict[str, asyncio.Event] = {}
        self._models: dict[tuple[str, Side], Model] = {}
        self._targets: dict[str, Target] = {}
        # The simulated user's calls, by whether the cache answered them.
        self.users_calls: Counter[bool] = Counter()

    def target(self, spec: str) -> Target:
        """The same for both sides. The first time, it may have to be downloaded."""
        if spec not in self._targets:
            self._targets[spec] = Target.ready(spec, self.settings, self.hosts["head"], self.catalog)
        return self._targets[spec]

    def set_base(self, settings: Settings) -> None:
        """The base, or a mix of it and the head, has hosts and models of its own."""
        self.hosts["base"] = Hosts(settings)
        self._models = {asked: model for asked, model in self._models.items() if asked[1] == "head"}

    async def preload(self, model: str) -> None:
        """Only where the model is sure to be needed, and on a server that nobody else uses."""
        is_own = self.catalog.running and self.catalog.running[0].slots
        if is_own and self.catalog.declares(model, "head") and (not self.cache or self.cache.is_empty):
            self._preload = Preload(await self.upstream(), model)

    @property
    def unanswered(self) -> set[str]:
        """The keys of the calls that a server has in hand."""
        return set(self._flying)

    def is_saturated(self) -> bool:
        return bool(self._pool and self._pool.is_saturated)

    async def aclose(self) -> None:
        if self._preload:
            await self._preload.aclose()
        with closing(self.catalog), self._scratch:
            await self._http.close()
        self.notes += self._pool.notes if self._pool else []
        if self.cache and self.misses:
            self.cache.trim(self.settings.cache_size * 1e6)
            self.notes += filter(None, [self.cache.trouble, self.misses.note])

    async def upstream(self) -> Pool:
        if self._pool is None:
            async with self._lookup:
                if self._pool is None:
                    servers = await asyncio.to_thread(self.catalog.servers)
                    self._pool = Pool([self.connect(server) for server in servers], self.notes)
        return self._pool

    async def server(self, host: Host | None) -> Upstream | Pool:
        if host and host.server.url not in self._hosted:
            self._hosted[host.server.url] = self.connect(host.server)
        return self._hosted[host.server.url] if host else await self.upstream()

    async def call(self, request: ModelRequest, session: Session, host: Host | None) -> Served:
        """Asks Ollama unless given a host. Only a host ever gets the agent's headers."""
        refusal = None if host else self.hosts[session.side].refusal(request.incoming)
        name = request.incoming.model or ""
        # Installing Ollama only to learn that it has no such model would take minutes.
        if refusal and maker_of(name) and not self.catalog.may_have(name, session.side):
            raise refusal
        try:
            return await self._call(request, session, host)
        except NoModel as lacking:
            raise refusal or lacking from None
        except Denied:
            if host and (variable := self.hosts[session.side].missing_key(host.name)):
                raise Outage(
                    f"{host.server.url} wants a key, and {variable} is not set. Export it or put it in .env. "
                    "In the action, set it under env and name it in pass-env."
                ) from None
            raise

    async def _call(self, request: ModelRequest, session: Session, host: Host | None) -> Served:
        incoming, body, dialect, seed, shorter = request
        upstream, path = await self.server(host), incoming.target(bool(host))
        headers = incoming.headers_for(True) if host else {}
        model = None if host else await self._model(incoming.model, body, session)
        body, digest = ({**body, "model": model.name}, model.digest) if model else (body, None)
        varied: set[str] = set()
        steady = session.varying.steady(body, varied)
        repeatable = not dialect.chats or dialect.is_repeatable(body)
        sent = shorter or body
        if (
            dialect.chats
            and repeatable
            and varied - {session.varying.folder}
            and session.key[1] > self.settings.runs
        ):
            # What varies is this agent's only luck, so each trial that is to confirm a failure has its own.
            body, sent = (session.varying.at_another_moment(each, session.key[1]) for each in (body, sent))
            repeatable = False
        session.repeatable &= repeatable
        # Some hosted APIs refuse a request with a seed.
        sent, seed_used = (sent, None) if host else dialect.prepare(body, seed)

        # Where times are checked, each has to be measured.
        recurs = self.settings.runs > 1 and not (varied or self._timed)
        has_odds = digest and not repeatable and (recurs or dialect.offered(body))
        odds = session.interest._replace(recurs=recurs) if has_odds and session.interest else None

        async def fetch() -> Served:
            if session.cached_only:
                raise NotCached
            if dialect.chats and session.before_paying:
                session.before_paying(dialect.read_prompt(body))
            if self._preload and not host:
                self._preload.give_way(body)
            answer, reply = await upstream.call(path, sent, dialect, headers, odds)
            return Served(answer, reply, False)

        never_changes = self.settings.cache_hosted or host.never_changes(incoming.model) if host else digest
        lasting = self.cache and never_changes
        identity = host.identity(headers) if host else digest or ""
        identity += await self._context(model, body, dialect) if model and lasting else ""
        # Only a local model gives the same reply to the same request. Other replies are kept apart by trial.
        is_same = not dialect.chats or (repeatable and digest)
        key = partial(cache_key, upstream.server, identity, None if is_same else [*session.key, seed], path)
        keys = _Keys(key(steady), key(body) if varied else None, varied)
        served = await self._once(
            self.cache if self.cache and lasting else self._passing, keys, dialect, session, fetch
        )
        served = replace(served, digest=digest, key=keys.steady, seed=seed_used, lasting=bool(lasting))
        return replace(served, steady=steady, varied=varied)

    async def _once(
        self,
        cache: ReplyCache,
        keys: _Keys,
        dialect: Dialect,
        session: Session,
        fetch: Callable[[], Awaitable[Served]],
    ) -> Served:
        # Base and head often ask the same thing at the same moment. The second waits for the first.
        while keys.steady in self._flying:
            await self._flying[keys.steady].wait()
        for key in filter(None, [keys.steady, keys.exact]):
            is_old = key not in self._fetched
            if (
                (answer := cache.get(key))
                and (answer.alone or not self._timed)
                and not (is_old and session.retimed)
            ):
                with suppress(BrokenReply):
                    session.has_old_times |= is_old
                    return Served(answer, dialect.read_reply(answer.body), True)
        self._flying[keys.steady] = asyncio.Event()
        try:
            served = await fetch()
            if served.reply:
                said = served.reply.message.model_dump_json()
                # A reply that repeats what varies is wrong for any other value of it.
                key = keys.exact if keys.exact and any(each in said for each in keys.varied) else keys.steady
                cache.put(key, served.answer, said)
                self._fetched.add(key)
            return served
        finally:
            self._flying.pop(keys.steady).set()

    async def _context(self, model: Model, body: Body, dialect: Dialect) -> str:
        """Of a server that the gate did not start, only the context's length can be learnt."""
        pool, options = await self.upstream(), body.get("options")
        if pool.server.slots or not dialect.chats or (isinstance(options, dict) and options.get("num_ctx")):
            return ""
        async with self._lookup:
            if model.name not in self._contexts:
                self._contexts[model.name] = await pool.context_of(model.name)
        return f" {self._contexts[model.name]}" if self._contexts[model.name] else ""

    async def _model(self, name: str | None, body: Body, session: Session) -> Model | None:
        if not name:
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
