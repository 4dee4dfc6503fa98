"""Shares model calls among Ollama servers that have the same models."""

from collections.abc import Mapping

from gate.errors import Outage
from gate.ollama.address import shown
from gate.proxy.cache import Answer
from gate.proxy.faults import Fault
from gate.proxy.odds.choices import Interest
from gate.proxy.upstream import Upstream
from gate.trace.dialects.base import Body, Dialect, Reply


class Pool:
    def __init__(self, upstreams: list[Upstream], notes: list[str]) -> None:
        self.server = upstreams[0].server
        # How many calls each has in hand.
        self._load = dict.fromkeys(upstreams, 0)
        self._working = list(upstreams)
        self._notes = notes

    async def call(
        self,
        path: str,
        body: Body,
        dialect: Dialect,
        headers: Mapping[str, str],
        odds: Interest | None = None,
    ) -> tuple[Answer, Reply | None]:
        while True:
            upstream = min(self._working, key=self._load.__getitem__)
            self._load[upstream] += 1
            try:
                return await upstream.call(path, body, dialect, headers, odds)
            except (Fault, Outage) as fault:
                if self._working == [upstream]:
                    raise
                if upstream in self._working:
                    self._working.remove(upstream)
                    self._notes.append(
                        f"The run went on without {shown(upstream.server.url)}, which failed: {fault}"
                    )
            finally:
                self._load[upstream] -= 1

    @property
    def is_saturated(self) -> bool:
        return all(upstream.is_saturated for upstream in self._working)

    @property
    def notes(self) -> list[str]:
        return [note for upstream in self._load for note in upstream.shortcuts.notes]

    async def context_of(self, model: str) -> int | None:
        return await self._working[0].guard.usual_size(model)

    async def send(self, method: str, path: str, data: bytes, headers: Mapping[str, str]) -> Answer:
        return await self._working[0].send(method, path, data, headers)
