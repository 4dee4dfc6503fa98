"""Runs trials side by side. A lane is one copy of the agent and one proxy, with one trial at a time."""

import asyncio
import os
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from gate.errors import GateError
from gate.records.cases import Case
from gate.records.settings import Settings
from gate.records.traces import Failure
from gate.records.trials import Score, Side, Trial, outcome_of
from gate.replay.agents import Ending, ProcessAgent, launch_for
from gate.replay.environment import agent_environment
from gate.replay.trace import build_trace
from gate.scoring.score import score
from gate.serving.backend import Backend, NotCached
from gate.serving.proxy import Proxy
from gate.serving.session import Session
from gate.serving.upstream import Fault, Runaway


@dataclass(frozen=True)
class Job:
    case: Case
    trial: int
    cached_only: bool = False


class Lane:
    def __init__(self, proxy: Proxy, agent: ProcessAgent, side: Side) -> None:
        self.proxy = proxy
        self.agent = agent
        self._side = side

    async def start(self) -> None:
        """A fault of the model server while the agent is imported is still the server's."""
        try:
            await self.agent.start()
        finally:
            if (
                isinstance(reason := self.proxy.session.reason, GateError | Fault)
                and self.proxy.session.key[1] == 0
            ):
                raise (
                    reason
                    if isinstance(reason, GateError)
                    else GateError(f"The model server failed: {reason}")
                )

    async def run(self, job: Job) -> Trial | None:
        """None if the job was for the cache alone, and the cache lacked a reply."""
        await self.start()
        case = job.case
        session = Session(case.id, job.trial, job.cached_only)
        self.proxy.begin(session)
        ending = await self.agent.ask(
            case.input, {"GATE_CASE_ID": case.id, "GATE_TRIAL": str(job.trial)}, session
        )
        seconds = session.spent()
        match reason := session.reason:
            case NotCached():
                return None
            case Runaway():
                ending = Ending(error=Failure(category="runaway", message=str(reason)), log=ending.log)
            case Fault():
                ending = Ending(error=Failure(category="model_server", message=str(reason)), log=ending.log)
            case Exception():
                raise reason
        trace = build_trace(case.input, ending, session.calls, seconds)
        if isinstance(reason, Fault):
            why = f"the model server failed: {reason}"
            scores = [Score(scorer="agent", outcome="unscored", category="model_server", reason=why)]
        else:
            scores = score(case.checks, trace)
        return Trial(
            case=case.id,
            side=self._side,
            trial=job.trial,
            outcome=outcome_of(scores),
            scores=scores,
            trace=trace,
        )


class Lanes:
    """One side's lanes, each started when there is first work for it."""

    def __init__(
        self, side: Side, settings: Settings, root: Path, backend: Backend, model: str | None
    ) -> None:
        self._side = side
        self._settings = settings
        self._launch = launch_for(settings, root)
        self._backend = backend
        self._model = model
        self._lanes: list[Lane] = []

    async def run(self, jobs: Iterable[Job], done: Callable[[Job, Trial | None], None]) -> None:
        queue = deque(jobs)
        while len(self._lanes) < min(len(queue), self._settings.jobs):
            await self._add()

        async def work(lane: Lane) -> None:
            while queue:
                job = queue.popleft()
                done(job, await lane.run(job))

        try:
            async with asyncio.TaskGroup() as group:
                for lane in self._lanes:
                    group.create_task(work(lane))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def close(self) -> None:
        await asyncio.gather(*(lane.agent.close() for lane in self._lanes))
        await asyncio.gather(*(lane.proxy.close() for lane in self._lanes))

    async def _add(self) -> None:
        proxy = Proxy(self._backend)
        await proxy.start()
        env = agent_environment(os.environ, proxy.url, self._model)
        self._lanes.append(Lane(proxy, ProcessAgent(self._settings, self._launch, env), self._side))
