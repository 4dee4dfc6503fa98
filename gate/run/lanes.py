"""Runs trials side by side. A lane is one copy of the agent and one proxy, with one trial at a time."""

import asyncio
import os
import sys
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from gate.agents.base import Agent, Ending, failed
from gate.agents.builtin import BuiltinAgent, Toolbox
from gate.agents.dependencies import activated
from gate.agents.dialogue import Dialogue, RealCall
from gate.agents.environment import agent_environment
from gate.agents.fakes import Fakes, NoFixture
from gate.agents.interpreter import find_python, managed_environment, with_python
from gate.agents.mcp import ServerDown
from gate.agents.process import ProcessAgent
from gate.agents.service import ServiceAgent
from gate.agents.user import SimulatedUser, UserFault
from gate.agents.worker import CannotStart, Launch
from gate.agents.workspace import Workspace
from gate.dataset.cases import Case
from gate.dataset.launchers import framework_variables
from gate.dataset.settings import Settings
from gate.errors import GateError, Outage
from gate.proxy.backend import Backend, NotCached
from gate.proxy.faults import Fault, Runaway
from gate.proxy.odds.choices import Interest
from gate.proxy.proxy import Proxy
from gate.proxy.session import Session
from gate.proxy.targets import Swap
from gate.proxy.varying import Varying
from gate.run.sides import AgentSetup
from gate.store.files import home
from gate.trace.messages import Tool
from gate.trace.traces import USER_FAULT, ModelCall, Prompt, Trace
from gate.verdict.trials import Request

Job = TypeVar("Job")
ABANDONED = "abandoned_call"
# Of those that a trial wrote, its trace names this many.
_MOST_FILES = 20
# A lane that ends fewer trials than this, in this time, may be waiting for something.
_WAITING_TRIALS, _WAITING_SECONDS = 2, 0.15


@dataclass(frozen=True)
class Replayed:
    # None if the trial was wanted only if free, and the cache lacked a reply.
    trace: Trace | None
    # Equal for two trials that made the same model calls, and did and said the same.
    fingerprint: str | None
    # Tools that the agent is known to have, whether or not the trace shows them.
    tools: list[Tool]
    # No model call left anything to chance.
    repeatable: bool = False
    real_calls: Sequence[RealCall] = ()

    @property
    def same_as(self) -> str | None:
        """Equal for trials that could not have differed."""
        return self.fingerprint if self.repeatable else None


@dataclass(frozen=True)
class Terms:
    """How one trial is to be run."""

    # The tools that other cases fake. All are checked before any real tool runs.
    also_faked: Set[str] = frozenset()
    # No reply may bring its time from an earlier run.
    retimed: bool = False
    # If it says so of the run so far, the trial is stopped.
    has_failed: Callable[[Trace], bool] | None = None
    # The agent's client has little patience, so no reply is held back to study its odds.
    hurried: bool = False
    swap: Swap | None = None


@dataclass
class _Failed(Exception):
    so_far: Trace


class Lane:
    def __init__(self, proxy: Proxy, agent: Agent, settings: Settings, workspace: Workspace | None) -> None:
        self._settings, self.workspace = settings, workspace
        self._varying = Varying(settings.varies, str(workspace.root) if workspace else "")
        self.proxy = proxy
        self.agent = agent

    async def replay(self, case: Case, request: Request, terms: Terms | None = None) -> Replayed:
        terms = terms or Terms()
        if self.workspace:
            await self.workspace.reset()
        await self._start(request)
        self.agent.check_case(case)
        listed = [*case.fakes, *self._settings.fakes]
        self.agent.check_fakes({*terms.also_faked, *(fake.tool for fake in listed)})
        session = Session(case.id, request.trial, request.side, request.if_free)
        session.retimed, session.interest = terms.retimed, None if terms.hurried else _interest(case)
        session.swap = terms.swap
        self._begin(session)
        env = {"GATE_CASE_ID": case.id, "GATE_TRIAL": str(request.trial)}
        user = SimulatedUser(case.user, self.proxy.backend, session) if case.user else None
        dialogue = Dialogue(case, session, self._settings.conversation or self.agent.style(case), user)
        # A service cannot be stopped, and its retries would enter the next trial.
        if terms.has_failed and not self._settings.agent_url:
            session.before_paying = partial(_stop_if, terms.has_failed, dialogue)
        fakes = Fakes(listed)
        ending = await self.agent.ask(dialogue, fakes, env) if await dialogue.goes_on() else Ending()
        self.proxy.end()
        tools = [*session.offered, *(Tool(name=name) for name in dialogue.watched.marked)]
        match reason := session.reason:
            case NotCached():
                return Replayed(None, None, tools)
            case _Failed():
                return Replayed(reason.so_far, None, tools)
            case NoFixture():
                ending = failed("no_fixture", str(reason), ending.log)
            case UserFault():
                ending = failed(USER_FAULT, str(reason), ending.log, blameless=True)
            case Runaway():
                ending = failed(reason.category, str(reason), ending.log)
            case Fault():
                message = f"the model server failed: {reason}"
                ending = failed("model_server", message, ending.log, blameless=True)
            case Exception():
                raise reason
            case None if session.outage:
                message = f"the model server failed: {session.outage}"
                ending = failed("model_server", message, ending.log, blameless=True)
            case None if given_up := session.waits.abandoned():
                ending = _abandoned(given_up, session, ending.log)
        trace = self._with_files(dialogue.trace(ending.error, ending.log))
        self.agent.check_calls(trace, fakes)
        fingerprint = None if dialogue.watched.bypassed else session.fingerprint
        fingerprint = fingerprint and fingerprint + trace.digest
        return Replayed(trace, fingerprint, tools, session.repeatable, dialogue.real_calls)

    def folder_of(self, trace: Trace) -> Path | None:
        """Where the files are that the latest trial wrote, if it wrote any."""
        return self.workspace.root if self.workspace and trace.wrote else None

    def _with_files(self, trace: Trace) -> Trace:
        if not (workspace := self.workspace):
            return trace
        error = trace.error and trace.error.model_copy(
            update={"message": workspace.shown(trace.error.message)}
        )
        wrote = workspace.written()[:_MOST_FILES] or None
        return trace.model_copy(update={"wrote": wrote, "error": error, "log": workspace.shown(trace.log)})

    def _begin(self, session: Session) -> None:
        session.varying, self._varying.begun = self._varying, time.time()
        self.proxy.begin(session)

    async def _start(self, request: Request) -> None:
        if self.agent.started:
            return
        # An agent may call its model as it is imported, and a fault of the server is still the server's.
        session = Session("", 0, request.side)
        self._begin(session)
        try:
            await self.agent.start()
            self._varying.imported = self._varying.begun, time.time()
            if self.workspace:
                self.workspace.keep()
        except ServerDown as error:
            # The base runs its own copy of a server, and this change may be what repairs it.
            raise CannotStart(str(error)) if request.side == "base" else error from None
        finally:
            if reason := session.reason:
                raise (
                    reason if isinstance(reason, GateError) else Outage(f"The model server failed: {reason}")
                )


def _interest(case: Case) -> Interest:
    checks = case.all_checks
    arguments = frozenset(name for check in checks for name in check.named_arguments())
    return Interest(arguments=arguments, extra_calls=any(check.minds_extra_calls for check in checks))


def _stop_if(has_failed: Callable[[Trace], bool], dialogue: Dialogue, prompt: Prompt) -> None:
    if (
        dialogue.session.calls
        and not dialogue.is_leading_up
        and has_failed(so_far := dialogue.so_far(prompt))
    ):
        raise _Failed(so_far)


def _abandoned(calls: list[tuple[str, float]], session: Session, log: str) -> Ending:
    session.calls += [ModelCall(model=model, error="abandoned", seconds=waited) for model, waited in calls]
    waited = max(waited for _, waited in calls)
    advice = "Check the server, or raise the client's timeout"
    return failed(
        ABANDONED, f"the agent gave up on its model after {waited:g} s. {advice}", log, blameless=True
    )


class Lanes:
    """One side's lanes, each started when there is first work for it."""

    def __init__(
        self,
        setup: AgentSetup,
        backend: Backend,
        most: int | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """`env` are further variables for the agent."""
        self._setup = setup
        settings = setup.settings
        python = find_python(settings.python, settings.agent_folder) if settings.agent else sys.executable
        self._launch = Launch(setup.checkout.place(Path.cwd()), settings.agent, settings.timeout, python)
        self._toolbox = Toolbox(settings)
        self._backend = backend
        self._env = {**managed_environment(settings.agent_cmd or ""), **(env or {})}
        # The port names the trial, so one fixed port means one trial at a time.
        self._most = (
            1
            if settings.proxy_port
            else most or backend.settings.jobs * max(1, len(backend.settings.ollama_url))
        )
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
                before, calls = ended, self._backend.unanswered
                have_started = all(lane.agent.started for lane in self._lanes)
                await asyncio.sleep(_WAITING_SECONDS)
                are_slow = have_started and ended - before < _WAITING_TRIALS * len(self._lanes)
                compute = any(lane.agent.is_computing for lane in self._lanes)
                if are_slow and (calls & self._backend.unanswered or not compute):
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
        await asyncio.gather(*(asyncio.to_thread(lane.workspace.close) for lane in lanes if lane.workspace))

    async def add(self) -> Lane:
        proxy = Proxy(self._backend, self._setup.settings.proxy_port)
        await proxy.start()
        setup, settings = self._setup, self._setup.settings
        runs_code = settings.agent or settings.agent_cmd or any(server.command for server in settings.mcp)
        ours = {
            each.resolve() for each in (settings.out, settings.baseline, settings.cache_dir, home()) if each
        }
        workspace = Workspace(setup.checkout, ours, settings.read_only, setup.installed.sources)
        self._lanes.append(
            Lane(proxy, self._agent(proxy.url, workspace), settings, workspace if runs_code else None)
        )
        return self._lanes[-1]

    def _agent(self, proxy: str, workspace: Workspace) -> Agent:
        setup, settings = self._setup, self._setup.settings
        addresses = self._backend.hosts[setup.side].environment(proxy)
        env = with_python(
            agent_environment(framework_variables(settings) | os.environ, addresses, setup.model),
            settings.python,
        )
        env = workspace.environment(activated(env | self._env, setup.installed.venv))
        if settings.agent_url:
            return ServiceAgent(settings, setup.model, env)
        if settings.builtin:
            return BuiltinAgent(self._toolbox, setup.model, proxy, env, workspace)
        named = {
            key: workspace.redirect(text)
            for key in ("agent", "agent_cmd")
            if (text := getattr(settings, key))
        }
        return ProcessAgent(settings.model_copy(update=named), self._launch, env, workspace.root)
