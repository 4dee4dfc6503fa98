"""Runs trials side by side. A lane is one copy of the agent and one proxy, with one trial at a time."""

import asyncio
import os
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from gate.errors import GateError, Outage
from gate.records.cases import Case
from gate.records.settings import Settings
from gate.records.traces import Failure, Trace
from gate.records.trials import Request
from gate.replay.agents import Ending, ProcessAgent, launch_for
from gate.replay.checkout import Checkout
from gate.replay.environment import agent_environment
from gate.replay.trace import build_trace
from gate.serving.backend import Backend, NotCached
from gate.serving.proxy import Proxy
from gate.serving.session import Session
from gate.serving.upstream import Fault, Runaway

Job = TypeVar("Job")


@dataclass(frozen=True)
class Subject:
    """The agent of one side."""

    settings: Settings
    root: Path
    # The name of its first model.
    model: str | None = None
    # Set for the base.
    checkout: Checkout | None = None


@dataclass(frozen=True)
class Replayed:
    trace: Trace
    # Equal for two trials that made the same model calls.
    fingerprint: str | None


class Lane:
    def __init__(self, proxy: Proxy, agent: ProcessAgent) -> None:
        self.proxy = proxy
        self.agent = agent

    async def replay(self, case: Case, request: Request) -> Replayed | None:
        """None if the trial was wanted only if free, and the cache lacked a reply."""
        await self._start(request)
        session = Session(case.id, request.trial, request.side, request.if_free)
        self.proxy.begin(session)
        env = {"GATE_CASE_ID": case.id, "GATE_TRIAL": str(request.trial)}
        ending = await self.agent.ask(case.input, env, session)
        seconds = session.spent()
        match reason := session.reason:
            case NotCached():
                return None
            case Runaway():
                ending = Ending(error=Failure(category=reason.category, message=str(reason)), log=ending.log)
            case Fault():
                failure = Failure(
                    category="model_server", message=f"the model server failed: {reason}", blameless=True
                )
                ending = Ending(error=failure, log=ending.log)
            case Exception():
                raise reason
        return Replayed(build_trace(case.input, ending, session.calls, seconds), session.fingerprint)

    async def _start(self, request: Request) -> None:
        if self.agent.started:
            return
        # An agent may call its model as it is imported, and a fault of the server is still the server's.
        session = Session("", 0, request.side)
        self.proxy.begin(session)
        try:
            await self.agent.start()
        finally:
            if reason := session.reason:
                raise (
                    reason if isinstance(reason, GateError) else Outage(f"The model server failed: {reason}")
                )


class Lanes:
    """One side's lanes, each started when there is first work for it."""

    def __init__(self, subject: Subject, backend: Backend, most: int) -> None:
        self._subject = subject
        self._launch = launch_for(subject.settings, subject.root)
        self._backend = backend
        self._most = most
        self._lanes: list[Lane] = []

    async def each(self, jobs: Iterable[Job], do: Callable[[Lane, Job], Awaitable[None]]) -> None:
        queue = deque(jobs)
        while len(self._lanes) < min(len(queue), self._most):
            await self._add()

        async def work(lane: Lane) -> None:
            while queue:
                await do(lane, queue.popleft())

        try:
            async with asyncio.TaskGroup() as group:
                for lane in self._lanes:
                    group.create_task(work(lane))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def aclose(self) -> None:
        lanes, self._lanes = self._lanes, []
        await asyncio.gather(*(lane.agent.close() for lane in lanes))
        await asyncio.gather(*(lane.proxy.close() for lane in lanes))

    async def _add(self) -> None:
        subject = self._subject
        proxy = Proxy(self._backend)
        await proxy.start()
        env = agent_environment(os.environ, proxy.url, subject.model)
        if subject.checkout:
            env = subject.checkout.environment(env, subject.root)
        self._lanes.append(Lane(proxy, ProcessAgent(subject.settings, self._launch, env)))
