"""Runs a trial again where its failure may be the gate's own doing: a queue, or an old measure of time."""

import asyncio
import time
from dataclasses import replace

from gate.checks.kinds.budget import Budget
from gate.dataset.cases import Case
from gate.errors import Outage
from gate.run.lanes import ABANDONED, Lane, Replayed, Terms
from gate.scoring.code import examine, tasks_for
from gate.trace.traces import Trace
from gate.verdict.trials import Request

# Once this many cases in a row have given up on a server that they had to themselves, it is down.
_DOWN_AFTER = 3
_LONGEST_PAUSE = 10


class FairTrials:
    def __init__(self) -> None:
        self._room = asyncio.Condition()
        self._running = 0
        # Set once an agent has given up waiting. From then on, trials run one at a time.
        self._impatient = False
        self._given_up: set[str] = set()
        # Some servers go on with a call after its client has hung up. This is about how long that takes.
        self._backlog = 0.0

    async def replay(self, lane: Lane, case: Case, request: Request, terms: Terms) -> Replayed:
        # A base that is timed on another day than the head would differ by more than the change.
        terms = replace(terms, retimed=case.timed and request.side == "base" and not request.if_free)
        was_patient = not self._impatient
        replayed = await self._in_turn(lane, case, request, terms)
        if lane.proxy.session.has_old_times and _too_slow(case, replayed.trace):
            replayed = await self._in_turn(lane, case, request, terms := replace(terms, retimed=True))
        # In a queue that made another trial give up, this one's reply may have come a moment too late.
        if _gave_up(replayed.trace) or (was_patient and self._impatient):
            self._impatient = True
            replayed = await self._in_turn(lane, case, request, terms)
        self._given_up = {*self._given_up, case.id} if _gave_up(replayed.trace) else set()
        if len(self._given_up) >= _DOWN_AFTER and replayed.trace and replayed.trace.error:
            raise Outage(f"The model server is not answering in time: {replayed.trace.error.message}.")
        return replayed

    async def _in_turn(self, lane: Lane, case: Case, request: Request, terms: Terms) -> Replayed:
        async with self._room:
            await self._room.wait_for(lambda: not (self._impatient and self._running))
            self._running += 1
            crowded = not self._impatient
        try:
            if pause := min(self._backlog, _LONGEST_PAUSE):
                self._backlog = 0
                await asyncio.sleep(pause)
            start = time.monotonic()
            replayed = await lane.replay(case, request, replace(terms, hurried=not crowded))
            if crowded and _gave_up(replayed.trace):
                self._backlog += time.monotonic() - start
            return replayed
        finally:
            async with self._room:
                self._running -= 1
                self._room.notify_all()


def _gave_up(trace: Trace | None) -> bool:
    return bool(trace and trace.error and trace.error.category == ABANDONED)


def _too_slow(case: Case, trace: Trace | None) -> bool:
    if trace is None or trace.error:
        return bool(trace and trace.error and trace.error.category == "timeout")
    tasks = tasks_for(case, trace) if case.timed else []
    found = (examine(task.check, task.scope) for task in tasks if isinstance(task.check, Budget))
    return any(finding and finding.signature.endswith("seconds") for finding in found)
