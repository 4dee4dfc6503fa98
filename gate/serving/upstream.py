"""Calls the model server, and tells its faults from the agent's."""

import asyncio
import json
import re
import time
from collections.abc import Mapping

import aiohttp

from gate.errors import Outage
from gate.records.serving import Server
from gate.serving.cache import Answer
from gate.serving.dialects.base import Body, BrokenReply, Dialect, Reply, error_text

MAX_REPLY = 64 << 20
RETRY_SECONDS = (0.25, 1, 2)
# After this many calls in a row have used up their retries, the server is taken to be down.
_DOWN_AFTER = 3
# Ollama answers 500 when it cannot parse what the model wrote. The server is fine.
_MODEL_OUTPUT = re.compile(
    r"pars(e|ing) (\w+ )?tool call|tool call pars|XML syntax error|invalid character", re.I
)
_NOT_THE_AGENTS = (401, 402, 403, 404, 407, 408, 429)


class Fault(Exception):
    """The server did not answer this call, so the trial says nothing about the agent."""


class Runaway(Exception):
    """The model was still writing when the trial's time or the size limit ran out."""

    category = "runaway"


class Upstream:
    def __init__(self, server: Server, http: aiohttp.ClientSession, slots: int, timeout: float) -> None:
        self.server = server
        self._http = http
        # Calls queue here and not in the server, where the wait could not be told from the work.
        self._slots = asyncio.Semaphore(server.slots or slots)
        self._timeout = timeout
        self._failures = 0

    async def call(self, path: str, body: Body, dialect: Dialect) -> tuple[Answer, Reply | None]:
        """The reply is None where the server refused the request, which is the agent's to deal with."""
        data = json.dumps(body).encode()
        waits = list(RETRY_SECONDS)
        while True:
            try:
                async with self._slots:
                    answer = await self.send("POST", path, data, {"Content-Type": "application/json"})
                result = _read(answer, dialect)
            except Fault as fault:
                if not waits:
                    self._failures += 1
                    if self._failures >= _DOWN_AFTER:
                        raise Outage(f"The model server at {self.server.url} is failing: {fault}") from None
                    raise
                # A stall has used a whole deadline already, so it gets one more try, not three.
                waits = waits[-1:] if isinstance(fault.__cause__, TimeoutError) else waits
                await asyncio.sleep(waits.pop(0))
            else:
                self._failures = 0
                return result

    async def send(self, method: str, path: str, data: bytes, headers: Mapping[str, str]) -> Answer:
        started = time.monotonic()
        limits = aiohttp.ClientTimeout(sock_connect=10, sock_read=self._timeout)
        body = bytearray()
        try:
            async with self._http.request(
                method,
                self.server.url + path,
                data=data,
                headers=headers,
                timeout=limits,
                allow_redirects=False,
            ) as response:
                async for piece in response.content.iter_any():
                    body += piece
                    if len(body) > MAX_REPLY or time.monotonic() - started > 2 * self._timeout:
                        raise Runaway("the model did not stop writing; set a limit such as num_predict")
        except TimeoutError as error:
            raise Fault(
                f"it sent nothing for {self._timeout:g} s. If it is only slow, raise --timeout"
            ) from error
        except aiohttp.ClientError as error:
            raise Fault(str(error) or type(error).__name__) from error
        kind = response.headers.get("Content-Type", "application/json")
        return Answer(response.status, kind, bytes(body), time.monotonic() - started)


def _read(answer: Answer, dialect: Dialect) -> tuple[Answer, Reply | None]:
    if answer.status == 200:
        try:
            return answer, dialect.read_reply(answer.body)
        except BrokenReply as error:
            if _MODEL_OUTPUT.search(str(error)):
                return answer, None
            raise Fault(str(error)) from None
    text = error_text(answer.body)
    refused = 400 <= answer.status < 500 and answer.status not in _NOT_THE_AGENTS
    if refused or (answer.status == 500 and _MODEL_OUTPUT.search(text)):
        return answer, None
    raise Fault(f"HTTP {answer.status}: {text}")
