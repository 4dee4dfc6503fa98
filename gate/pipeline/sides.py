"""Gets the trials that the schedule asks for, from the head, the base or a stored run."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from gate.errors import BadInput
from gate.pipeline.catalog import NoModel
from gate.pipeline.console import Progress
from gate.pipeline.lanes import Lane, Lanes, Subject
from gate.pipeline.marking import JUDGE_BATCH, Marker
from gate.pipeline.tally import Tally
from gate.records.cases import Case
from gate.records.text import clip
from gate.records.traces import Trace
from gate.records.trials import Request, Trial
from gate.serving.backend import Backend
from gate.store.git import NoRevision
from gate.store.runs import StoredRun
from gate.verdict.ledger import Ledger
from gate.verdict.weakening import InForce

# A trial that calls no model and is over this soon is as good as cached.
_FREE_SECONDS = 0.5


@dataclass
class Sides:
    terms: InForce
    ledger: Ledger
    tally: Tally
    progress: Progress
    backend: Backend
    marker: Marker
    head: Subject
    # Checks the base out, if it comes to that.
    base: Callable[[], Subject] | None = None
    stored: StoredRun | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._jobs = self.terms.settings.jobs * max(1, len(self.terms.settings.ollama_url))
        self._lanes = {"head": Lanes(self.head, self.backend, self._jobs)}
        # Cases whose base trials may well cost nothing, going by the head's.
        self._cheap: set[str] = set()
        self._base_crash: str | None = None
        self._base_runs = False
        self._for_judge: list[tuple[Request, Case, Trial]] = []
        self._fingerprints: dict[Request, str | None] = {}

    async def run(self, requests: list[Request]) -> None:
        head, base = ([request for request in requests if request.side == side] for side in ("head", "base"))
        self.progress.expect(len(head))
        await self._lanes["head"].each(head, self._trial)
        if self.stored:
            for request in base:
                await self._recall(self.stored, request)
        elif base := [request for request in base if not request.if_free or request.case in self._cheap]:
            await self._run_base(base)
        await self._judge()

    async def close(self) -> None:
        await asyncio.gather(*(lanes.aclose() for lanes in self._lanes.values()))

    async def _run_base(self, requests: list[Request]) -> None:
        self.progress.expect(len(requests))
        try:
            if "base" not in self._lanes and self.base:
                self._lanes["base"] = Lanes(self.base(), self.backend, self._jobs)
            await self._lanes["base"].each(requests, self._trial)
            # A base that only ever crashes would make any head look good. Where the head has no failure,
            # that hides nothing, and the change may be what fixes the crash.
            if self._base_crash and not self._base_runs and self.ledger.suspects:
                raise BadInput(self._base_crash)
        except (BadInput, NoModel, NoRevision) as error:
            self.ledger.lose_base()
            self._for_judge = [waiting for waiting in self._for_judge if waiting[0].side == "head"]
            reason = clip(str(error).splitlines()[-1], 300)
            self.notes.append(
                f"The base cannot start, so every case is held to the floor for no base: {reason}"
            )

    async def _trial(self, lane: Lane, request: Request) -> None:
        case = self.terms.cases[request.case]
        # One miss means that the model saw a change, and the case's other trials would miss too.
        skip = request.if_free and case.id not in self._cheap
        try:
            replayed = None if skip else await lane.replay(case, request)
        except asyncio.CancelledError:
            self.tally.spend(lane.proxy.session.calls)
            raise
        if replayed is None:
            self._cheap.discard(case.id)
            self.progress.advance(False)
            return
        trace = replayed.trace
        if request.side == "head":
            quick = not trace.model_calls and (trace.seconds or 0) < _FREE_SECONDS
            if quick or replayed.fingerprint:
                self._cheap.add(case.id)
        elif trace.error and trace.error.category == "crash" and not trace.model_calls:
            self._base_crash = trace.error.message
        else:
            self._base_runs = True
        self._fingerprints[request] = replayed.fingerprint
        trial = await self._mark(request, case, trace)
        self.progress.advance(trial.outcome == "fail" and request.side == "head")

    async def _recall(self, stored: StoredRun, request: Request) -> None:
        """Scored again, so that both sides meet the same judge and the same labels."""
        case = self.terms.cases[request.case]
        trial = stored.trial(case, request.trial)
        if trial is None or trial.outcome == "unscored":
            self.ledger.record(request._replace(if_free=False), None)
        else:
            await self._mark(request, case, trial.trace)

    async def _mark(self, request: Request, case: Case, trace: Trace) -> Trial:
        trial, waits = await self.marker.first(request, case, trace)
        if not waits:
            self._keep(request, trial)
            return trial
        self._for_judge.append((request, case, trial))
        if len(self._for_judge) >= JUDGE_BATCH:
            await self._judge()
        return trial

    async def _judge(self) -> None:
        waiting, self._for_judge = self._for_judge, []
        self.progress.expect(len(waiting))
        async for request, trial in self.marker.judge(waiting):
            self.progress.advance(trial is not None and trial.outcome == "fail" and request.side == "head")
            if trial:
                self._keep(request, trial)

    def _keep(self, request: Request, trial: Trial) -> None:
        self.tally.add(request, trial, ran=request in self._fingerprints)
        self.ledger.record(request, trial.outcome, trial.critical, self._fingerprints.pop(request, None))
