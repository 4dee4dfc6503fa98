"""Trials that are no part of a verdict: those that look for a culprit, and those that compare models."""

from collections.abc import Callable, Mapping

from gate.agents.fakes import FakeUnused
from gate.dataset.cases import Case
from gate.proxy.backend import Backend
from gate.run.fairness import FairTrials
from gate.run.lanes import Lane, Lanes, Terms
from gate.run.order import CaseOrder
from gate.scoring.early import EarlyStops
from gate.scoring.scorer import Scored, Scorer
from gate.trace.replayed import vouched_for
from gate.trace.traces import Failure, Trace
from gate.verdict.trials import Request, Trial

# Is given each trial, with what equal ones share if it was repeatable.
Keep = Callable[[Trial, str | None], None]


class Tryouts:
    def __init__(
        self, cases: Mapping[str, Case], backend: Backend, scorer: Scorer, proxy_saw_tools: bool = False
    ) -> None:
        self._cases, self._scorer, self._proxy_saw_tools = cases, scorer, proxy_saw_tools
        self._fair, self._order, self._stops = (
            FairTrials(),
            CaseOrder(backend.is_saturated),
            EarlyStops(0, scorer.labels),
        )

    async def run(
        self, lanes: Lanes, requests: list[Request], keep: Keep, terms: Terms | None = None
    ) -> None:
        """Without `terms`, only pass or fail is wanted, and a trial stops once it has failed."""
        same_as: dict[Request, str | None] = {}

        def finish(scored: Scored) -> None:
            keep(scored.trial, same_as.pop(scored.request, None))

        async def attempt(lane: Lane, request: Request) -> None:
            case = self._cases[request.case]
            try:
                async with self._order.turn(case.id):
                    own = terms or Terms(has_failed=self._stops.test_of_outcome(case))
                    replayed = await self._fair.replay(lane, case, request, own)
                trace, same_as[request] = replayed.trace, replayed.same_as
            except FakeUnused as error:
                if terms:
                    raise
                trace = without_tool(case, error.tool)
            assert trace
            self._proxy_saw_tools |= bool(lane.proxy.session.offered)
            trace = vouched_for(trace) if self._proxy_saw_tools else trace
            for scored in await self._scorer.score(request, case, trace, lane.folder_of(trace)):
                finish(scored)

        self._scorer.forget()
        await lanes.each(requests, attempt)
        async for scored in self._scorer.flush():
            finish(scored)


def without_tool(case: Case, tool: str | None) -> Trace:
    message = f"the case has a fake for {tool}, and the agent no longer has a tool that takes it"
    given = case.turns[0].input if case.turns else case.input
    return Trace(input=given, error=Failure(category="missing_tool", message=message))
