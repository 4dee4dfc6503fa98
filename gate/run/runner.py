"""The one runner. It gets the trials that the schedule asks for, from the head, the base or a stored run."""

import asyncio
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from gate.agents.fakes import FakeUnused, Unsuited
from gate.errors import BadInput
from gate.ollama.catalog import NoModel
from gate.proxy.backend import Backend
from gate.run.fairness import FairTrials
from gate.run.lanes import Lane, Lanes, Terms
from gate.run.order import CaseOrder
from gate.run.plan import Plan
from gate.run.progress import Progress
from gate.run.sides import AgentSetup, set_up_base
from gate.run.tally import Tally
from gate.run.tryouts import Tryouts, without_tool
from gate.scoring.early import EarlyStops, was_stopped_too_soon
from gate.scoring.scorer import Scored, Scorer
from gate.scoring.stored import StoredRun
from gate.store.git import NoRevision
from gate.text import clip
from gate.trace.replayed import ONLY_SIDE_CALLS, vouched_for
from gate.trace.traces import Trace
from gate.verdict.doubts import path_odds
from gate.verdict.ledger import Ledger
from gate.verdict.trials import Request

# A trial that calls no model and is over this soon is as good as cached.
_FREE_SECONDS = 0.5


@dataclass
class Runner:
    plan: Plan
    ledger: Ledger
    tally: Tally
    progress: Progress
    backend: Backend
    scorer: Scorer
    head: AgentSetup
    baseline: StoredRun | None

    def __post_init__(self) -> None:
        settings, self._cases = self.plan.settings, self.plan.policy.cases
        self._lanes = {"head": Lanes(self.head, self.backend)}
        # Where the base has the case, a fake that no longer fits is the change's doing and no typing mistake.
        unproven = (case for id, case in self._cases.items() if not self.ledger.compared(id))
        self._faked = {fake.tool for case in unproven for fake in case.fakes}
        self._toolless: dict[str, Trace] = {}
        # Cases whose base trials may well cost nothing, going by the head's.
        self._cheap: set[str] = set()
        self._base_crash: str | None = None
        self._base_runs = False
        self._fingerprints: dict[Request, str | None] = {}
        self._repeatable: set[Request] = set()
        self._fair, self._order = FairTrials(), CaseOrder(self.backend.is_saturated)
        self._stops = EarlyStops(settings.runs, self.scorer.labels)
        # Trials that showed only side calls, until it is known whether the agent's own pass the proxy.
        self._doubted: list[tuple[Request, Trace]] = []
        self._proxy_saw_tools = False
        if self.baseline:
            # Told at the start, so that nothing counts on pairs that cannot be had.
            for id in self._cases:
                last = max(self.baseline.last_trials.get(id, 0), settings.runs)
                self.ledger.record(Request(id, "base", last + 1), None)

    async def run(self, requests: list[Request]) -> None:
        head, base = ([request for request in requests if request.side == side] for side in ("head", "base"))
        self.progress.expect(len(head))
        await self._lanes["head"].each(head, self._trial)
        if self.baseline:
            for request in base:
                await self._recall(self.baseline, request)
        elif base := [request for request in base if not request.if_free or self._may_be_free(request)]:
            await self._run_base(base)
        doubted, self._doubted = self._doubted, []
        for request, trace in doubted:
            await self._score(request, vouched_for(trace) if self._proxy_saw_tools else trace)
        async for scored in self.scorer.flush():
            self._keep(scored)

    def tryouts(self) -> Tryouts:
        return Tryouts(self._cases, self.backend, self.scorer, self._proxy_saw_tools)

    def _may_be_free(self, request: Request) -> bool:
        """Installing the base's packages is worth it only for a trial that the verdict needs."""
        return request.case in self._cheap and not self.plan.manifests

    async def aclose(self) -> None:
        await asyncio.gather(*(lanes.aclose() for lanes in self._lanes.values()))

    async def _run_base(self, requests: list[Request]) -> None:
        self.progress.expect(len(requests))
        try:
            if "base" not in self._lanes:
                self._lanes["base"] = Lanes(set_up_base(self.plan, self.backend), self.backend)
            await self._lanes["base"].each(requests, self._trial)
            # A base that only ever crashes would make any head look good. Where the head has no failure,
            # that hides nothing, and the change may be what fixes the crash.
            head_failed = any(self.ledger.tables[id].counts.failed for id in self.ledger.suspects)
            if self._base_crash and not self._base_runs and head_failed:
                raise BadInput(self._base_crash)
        except (BadInput, NoModel, NoRevision) as error:
            self.ledger.lose_base()
            reason = clip(str(error).splitlines()[-1], 300)
            self.tally.note(
                f"The base cannot start, so every case is held to the floor for no base: {reason}"
            )

    async def _trial(self, lane: Lane, request: Request) -> None:
        # One miss means that the model saw a change, and the case's other trials would miss too.
        skip = request.if_free and request.case not in self._cheap
        if (trace := None if skip else await self._replay(lane, request)) is None:
            self._cheap.discard(request.case)
            self.progress.advance(False)
            return
        if request.side == "head":
            quick = not trace.model_calls and (trace.seconds or 0) < _FREE_SECONDS
            if quick or self._fingerprints[request]:
                self._cheap.add(request.case)
        elif trace.error and trace.error.category == "crash" and not trace.model_calls:
            self._base_crash = trace.error.message
        else:
            self._base_runs = True
        folder = lane.folder_of(trace)
        # What a trial wrote is gone with the next one, so its score cannot wait.
        if trace.blind == ONLY_SIDE_CALLS and not (folder and self._cases[request.case].has_functions):
            self._doubted.append((request, trace))
        else:
            await self._score(request, vouched_for(trace) if self._proxy_saw_tools else trace, folder)

    async def _replay(self, lane: Lane, request: Request) -> Trace | None:
        case, is_head = self._cases[request.case], request.side == "head"
        terms = Terms(self._faked if is_head else set(), has_failed=self._stops.test(case, request))
        if is_head and request.case in self._toolless:
            self._fingerprints[request] = None
            return self._toolless[request.case]
        try:
            async with nullcontext() if request.if_free else self._order.turn(case.id):
                replayed = await self._fair.replay(lane, case, request, terms)
        except asyncio.CancelledError:
            self.tally.spend(lane.proxy.session.calls)
            raise
        except Unsuited as error:
            if is_head and isinstance(error, FakeUnused) and self._lost_a_tool(request.case, error.tool):
                return await self._replay(lane, request)
            if is_head:
                raise
            self.tally.note(error.of_the_base)
            self.ledger.record(request._replace(if_free=False), None)
            return None
        self._proxy_saw_tools |= bool(lane.proxy.session.offered)
        self.tally.tools[request.side].offer(replayed.tools)
        if replayed.trace:
            self._fingerprints[request] = replayed.fingerprint
            if replayed.repeatable and replayed.trace.model_calls:
                self._repeatable.add(request)
                self.ledger.tables[request.case].one_look = True
        return replayed.trace

    def _lost_a_tool(self, id: str, tool: str | None) -> bool:
        """If so, the case fails without running: under another name, the real tool would."""
        case = self._cases[id]
        if not (self.ledger.compared(id) and any(fake.tool == tool for fake in case.fakes)):
            return False
        self._toolless[id] = without_tool(case, tool)
        return True

    async def _recall(self, baseline: StoredRun, request: Request) -> None:
        """Scored again, so that both sides meet the same judge and the same labels."""
        trial = baseline.trial(self._cases[request.case], request.trial)
        if trial is None or trial.outcome == "unscored" or was_stopped_too_soon(trial, self.scorer.labels):
            self.ledger.record(request._replace(if_free=False), None)
        else:
            self.progress.expect(1)
            case = self._cases[request.case]
            if trial.masked or (trial.trace.wrote and case.has_functions):
                # Its trace lacks something that the checks saw.
                self._keep(Scored(request, case, trial.model_copy(update={"side": "base"})))
            else:
                await self._score(request, trial.trace)

    async def _score(self, request: Request, trace: Trace, folder: Path | None = None) -> None:
        for scored in await self.scorer.score(request, self._cases[request.case], trace, folder):
            self._keep(scored)

    def _keep(self, scored: Scored) -> None:
        request, _, trial = scored
        self.progress.advance(trial.outcome == "fail" and request.side == "head")
        if request.side == "head" or self.ledger.has_base:
            same_as = self._fingerprints.get(request) if request in self._repeatable else None
            self.tally.add(request, trial, request in self._fingerprints, same_as)
            self._stops.learn(trial)
            fingerprint, odds = self._fingerprints.pop(request, None), path_odds(trial.trace.choices)
            self.ledger.record(request, trial.outcome, trial.critical, fingerprint, odds)
