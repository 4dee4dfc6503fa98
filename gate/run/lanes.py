"""Runs trials side by side. A lane is one copy of the agent and one proxy, with one trial at a time."""

import asyncio
import os
import sys
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Set
from dataclasses import dataclass
from typing import TypeVar

from gate.agents.base import Agent, failed
from gate.agents.builtin import BuiltinAgent, Toolbox
from gate.agents.dialogue import Dialogue
from gate.agents.environment import agent_environment
from gate.agents.fakes import Fakes, NoFixture
from gate.agents.interpreter import find_python, with_python
from gate.agents.mcp import ServerDown
from gate.agents.process import ProcessAgent
from gate.agents.service import ServiceAgent
from gate.agents.worker import CannotStart, Launch
from gate.dataset.cases import Case
from gate.dataset.settings import Settings
from gate.errors import GateError, Outage
from gate.proxy.backend import Backend, NotCached
from gate.proxy.faults import Fault, Runaway
from gate.proxy.proxy import Proxy
from gate.proxy.session import Session
from gate.run.sides import AgentSetup
from gate.trace.messages import Tool
from gate.trace.traces import Trace
from gate.verdict.trials import Request

Job = TypeVar("Job")
# A lane that ends fewer trials than this, in this time, is waiting and not computing.
_WAITING_TRIALS, _WAITING_SECONDS = 2, 0.15


@dataclass(frozen=True)
class Replayed:
    # None if the trial was wanted only if free, and the cache lacked a reply.
    trace: Trace | None
    # Equal for two trials that made the same model calls.
    fingerprint: str | None
    # Tools that the agent is known to have, whether or not the trace shows them.
    tools: list[Tool]


class Lane:
    def __init__(self, proxy: Proxy, agent: Agent, settings: Settings) -> None:
        self._settings = settings
        self.proxy = proxy
        self.agent = agent

    async def replay(self, case: Case, request: Request, also_faked: Set[str] = frozenset()) -> Replayed:
        """`also_faked` are the tools that other cases fake. All are checked before any real tool runs."""
        await self._start(request)
        listed = [*case.fakes, *self._settings.fakes]
        self.agent.check_fakes({*also_faked, *(fake.tool for fake in listed)})
        session = Session(case.id, request.trial, request.side, request.if_free)
        self.proxy.begin(session)
        env = {"GATE_CASE_ID": case.id, "GATE_TRIAL": str(request.trial)}
        dialogue = Dialogue(case, session, self._settings.conversation or self.agent.style(case))
        ending = await self.agent.ask(dialogue, fakes := Fakes(listed), env)
        tools = [*session.offered, *(Tool(name=name) for name in dialogue.watched.marked)]
        match reason := session.reason:
            case NotCached():
                return Replayed(None, None, tools)
            case NoFixture():
                ending = failed("no_fixture", str(reason), ending.log)
            case Runaway():
                ending = failed(reason.category, str(reason), ending.log)
            case Fault():
                message = f"the model server failed: {reason}"
                ending = failed("model_server", message, ending.log, blameless=True)
            case Exception():
                raise reason
        trace = dialogue.trace(ending.error, ending.log)
        self.agent.check_calls(trace, fakes)
        return Replayed(trace, None if dialogue.watched.bypassed else session.fingerprint, tools)

    async def _start(self, request: Request) -> None:
        if self.agent.started:
            return
        # An agent may call its model as it is imported, and a fault of the server is still the server's.
        session = Session("", 0, request.side)
        self.proxy.begin(session)
        try:
            await self.agent.start()
        except ServerDown as error:
            # The base runs its own copy of a server, and this change may be what repairs it.
            raise CannotStart(str(error)) if request.side == "base" else error from None
        finally:
            if reason := session.reason:
                raise (
                    reason if isinstance(reason, GateError) else Outage(f"The model server failed: {reason}")
                )


class Lanes:
    """One side's lanes, each started when there is first work for it."""

    def __init__(self, setup: AgentSetup, backend: Backend, most: int) -> None:
        self._setup = setup
        settings = setup.settings
        python = find_python(settings.python) if settings.agent else sys.executable
        self._launch = Launch(setup.root, settings.agent, settings.timeout, python)
        self._toolbox = Toolbox(settings, setup.root)
        self._backend = backend
        # The port names the trial, so one fixed port means one trial at a time.
        self._most = 1 if settings.proxy_port else most
        self._lanes: list[Lane] = []

    async def each(self, jobs: Iterable[Job], do: Callable[[Lane, Job], Awaitable[None]]) -> None:
        queue = deque(jobs)
        ended = 0

        async def work(lane: Lane) -> None:
            nonlocal ended
            while queue:
                await do(lane, queue.popleft())
                ended += 1

        async def widen(group: asyncio.TaskGroup) -> None:
            """More lanes than cores pay for their imports only where trials wait on something."""
            while len(self._lanes) < self._most:
                before, waiting = ended, all(lane.agent.started for lane in self._lanes)
                await asyncio.sleep(_WAITING_SECONDS)
                if waiting and ended - before < _WAITING_TRIALS * len(self._lanes):
                    for _ in range(min(len(queue), self._most - len(self._lanes))):
                        group.create_task(work(await self.add()))

        while len(self._lanes) < min(len(queue), self._most, os.cpu_count() or 1):
            await self.add()
        try:
            async with asyncio.TaskGroup() as group:
                first = [group.create_task(work(lane)) for lane in self._lanes]
                widening = group.create_task(widen(group))
                if first:
                    await asyncio.wait(first)
                widening.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def aclose(self) -> None:
        lanes, self._lanes = self._lanes, []
        await asyncio.gather(*(lane.agent.close() for lane in lanes))
        await asyncio.gather(*(lane.proxy.aclose() for lane in lanes))

    async def add(self) -> Lane:
        proxy = Proxy(self._backend, self._setup.settings.proxy_port)
        await proxy.start()
        self._lanes.append(Lane(proxy, self._agent(proxy.url), self._setup.settings))
        return self._lanes[-1]

    def _agent(self, proxy: str) -> Agent:
        setup, settings = self._setup, self._setup.settings
        env = with_python(agent_environment(os.environ, proxy, setup.model), settings.python)
        if setup.checkout:
            env = setup.checkout.environment(env, setup.root)
        if settings.agent_url:
            return ServiceAgent(settings, setup.model, env)
        if settings.builtin:
            return BuiltinAgent(self._toolbox, setup.model, proxy, env)
        return ProcessAgent(settings, self._launch, env)
