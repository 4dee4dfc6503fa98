"""Calls one model server, and tries again when it fails."""

import asyncio
import json
import time
from collections.abc import Mapping
from dataclasses import replace

import aiohttp

from gate.errors import Outage
from gate.ollama.address import Server, shown, without_logins
from gate.proxy.backoff import PATIENCE_SECONDS, Backoff
from gate.proxy.cache import Answer
from gate.proxy.context import ContextGuard
from gate.proxy.faults import Fault, Overflow, Runaway, is_too_long, read_answer
from gate.proxy.forwarding import credentials, send_on
from gate.proxy.listener import MAX_BODY
from gate.proxy.odds.choices import Interest
from gate.proxy.odds.probes import Enough
from gate.proxy.odds.shortcuts import Shortcuts
from gate.proxy.pace import Parallelism, TimeShare
from gate.trace.dialects.base import Body, Dialect, Reply

RETRY_SECONDS = (0.25, 1, 2)
# After this many calls in a row have used up their retries, the server is taken to be down.
_DOWN_AFTER = 3
_JSON = {"Content-Type": "application/json"}


class Upstream:
    def __init__(
        self, server: Server, http: aiohttp.ClientSession, slots: int, timeout: float, timed: bool = False
    ) -> None:
        """`timed` is for a run with time budgets, where each call gets the server to itself."""
        self.server = server
        self._http = http
        # Calls queue here and not in the server, where the wait could not be told from the work.
        self._slots = asyncio.Semaphore(1 if timed and not server.hosted else server.slots or slots)
        self._timeout = timeout
        # A call that shares the server is that much slower, through no fault of its own.
        self._longest = 2 * timeout * (1 if server.hosted or timed else server.slots or slots)
        self._failures = 0
        self._share, self._backoff = TimeShare(), Backoff()
        self.guard = ContextGuard(self._ask)
        self._parallel = Parallelism(1 if timed else server.slots)
        self.shortcuts = Shortcuts(self._post, server.version, lambda: bool(self._parallel.found))

    @property
    def is_saturated(self) -> bool:
        return self._parallel.found is False and self._share.is_in_use

    async def call(
        self,
        path: str,
        body: Body,
        dialect: Dialect,
        headers: Mapping[str, str],
        odds: Interest | None = None,
    ) -> tuple[Answer, Reply | None]:
        """The reply is None where the server refused the request, which is the agent's to deal with."""
        waits, first = list(RETRY_SECONDS), time.monotonic()
        while True:
            try:
                async with self._slots:
                    await self._backoff.wait()
                    sent = time.monotonic()
                    with self._share.measured() as share:
                        answer, reply = await self._attempt(path, body, dialect, headers, odds)
            except Fault as fault:
                if self.server.hosted and fault.busy and not fault.lasting:
                    if not self._backoff.extend(sent, fault.wait):
                        raise self._outage(fault) from None
                    # One call that fails while others pass says nothing of the server.
                    if time.monotonic() - first < 2 * PATIENCE_SECONDS:
                        continue
                    raise
                if fault.lasting or not waits:
                    self._failures += 1
                    if self._failures >= _DOWN_AFTER:
                        raise self._outage(fault) from None
                    raise
                # A stall has used a whole deadline already, so it gets one more try, not three.
                waits = waits[-1:] if isinstance(fault.__cause__, TimeoutError) else waits
                await asyncio.sleep(max(waits.pop(0), fault.wait))
            else:
                self._failures = 0
                self._backoff.clear()
                return self._charged(answer, reply, share()), reply

    def _outage(self, fault: Fault) -> Outage:
        where = shown(self.server.url)
        return Outage(f"The model server at {where} is failing: {fault}. Run again once it answers.")

    def _charged(self, answer: Answer, reply: Reply | None, share: float) -> Answer:
        """The call's time, without the server's work on other calls. A hosted API has room for them all."""
        if self.server.hosted:
            return answer
        # The server's own count leaves out loading and queueing, but not calls in the same batch.
        counted = reply and reply.seconds
        batched = not counted or self.server.slots
        return replace(
            answer, seconds=(counted or answer.seconds) * (share if batched else 1), alone=share > 0.99
        )

    async def _attempt(
        self, path: str, body: Body, dialect: Dialect, headers: Mapping[str, str], odds: Interest | None
    ) -> tuple[Answer, Reply | None]:
        # A hosted model refuses what does not fit. Ollama would cut it.
        guarded = dialect.chats and not self.server.hosted
        sent = await self.guard.before(body, dialect) if guarded else body
        if guarded and odds is not None:
            answer = await self.shortcuts.ask(path, sent, odds)
        else:
            answer = await self.send("POST", path, json.dumps(sent).encode(), headers or _JSON)
        reply = read_answer(answer, dialect)
        if isinstance(reply, Reply):
            if guarded:
                await self.guard.after(body, dialect, reply)
            return answer, reply
        if dialect.chats and is_too_long(reply):
            if guarded:
                raise await self.guard.overflow(body, dialect)
            raise Overflow(f"the prompt does not fit in the model's context, so shorten it: {reply}")
        return answer, None

    async def _ask(self, path: str, body: Body | None) -> Answer:
        if body is None:
            return await self.send("GET", path, b"", {})
        return await self._post(path, body, None)

    async def _post(self, path: str, body: Body, enough: Enough | None) -> Answer:
        return await self.send("POST", path, json.dumps(body).encode(), _JSON, enough)

    async def send(
        self, method: str, path: str, data: bytes, headers: Mapping[str, str], enough: Enough | None = None
    ) -> Answer:
        """`enough` is shown each piece of the reply, and can end it."""
        started = first = time.monotonic()
        keys, body = credentials(path, headers), bytearray()
        try:
            async with send_on(self._http, self.server, method, path, data, headers, self._timeout) as reply:
                async for piece in reply.content.iter_any():
                    first = first if body else time.monotonic()
                    body += piece
                    if enough and enough(piece):
                        reply.close()
                        break
                    if len(body) > MAX_BODY or time.monotonic() - started > self._longest:
                        # A busy API holds the connection open with blank lines or comments.
                        if b"{" not in body:
                            raise TimeoutError
                        raise Runaway("the model did not stop writing; set a limit such as num_predict")
        except TimeoutError as error:
            advice = "If it is only slow, raise --timeout or lower --jobs"
            raise Fault(f"it sent nothing for {self._timeout:g} s. {advice}") from error
        except aiohttp.ClientError as error:
            raise Fault(keys.mask(without_logins(str(error))) or type(error).__name__) from error
        self._parallel.streamed(started, first, time.monotonic())
        return Answer(
            reply.status,
            reply.headers.get("Content-Type", "application/json"),
            # Latin-1 gives back every other byte as it was.
            keys.mask(body.decode("latin-1")).encode("latin-1"),
            time.monotonic() - started,
            reply.headers.get("Retry-After"),
        )
