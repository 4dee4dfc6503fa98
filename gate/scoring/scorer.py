"""The one scorer. Its layers come in order: code, then a person's label, then the judge."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gate.checks.findings import Score
from gate.dataset.cases import Case, Dataset
from gate.dataset.labels import Label
from gate.dataset.settings import Settings
from gate.proxy.backend import Backend
from gate.scoring.code import CodeChecks
from gate.scoring.judge.judge import ModelJudge, evidence
from gate.scoring.labels import Labels, overrule
from gate.trace.traces import Trace
from gate.verdict.trials import Request, Trial

# Trials wait in memory for the judge, so that the server does not swap models for each.
JUDGE_BATCH = 500
_ONLY_ADVICE = Score(
    scorer="judge",
    outcome="unscored",
    category="untrusted_judge",
    reason="the case's only checks are an untrusted judge's. Add a check in code, or use a better judge",
)


class Scored(NamedTuple):
    request: Request
    case: Case
    trial: Trial


@dataclass
class Scorer:
    code: CodeChecks
    labels: Labels = field(default_factory=Labels)
    judge: ModelJudge | None = None
    _waiting: list[Scored] = field(default_factory=list)

    async def before_judge(
        self, request: Request, case: Case, trace: Trace, folder: Path | None = None
    ) -> tuple[Trial, bool]:
        """The trial as far as it can be scored with no model, and whether the judge has more to say."""
        scores = await self.code.scores(case, trace, folder)
        if label := self.labels.find(case.id, trace):
            return Trial.of(request, trace, overrule(label, case, scores)), False
        trial = Trial.of(request, trace, scores)
        return trial, bool(case.judged) and trial.outcome == "pass"

    async def score(
        self, request: Request, case: Case, trace: Trace, folder: Path | None = None
    ) -> list[Scored]:
        """The trials that are now finished. One that needs the judge comes later, or from `flush`."""
        trial, waits = await self.before_judge(request, case, trace, folder)
        if not waits:
            return [Scored(request, case, trial)]
        self._waiting.append(Scored(request, case, trial))
        return [scored async for scored in self.flush()] if len(self._waiting) >= JUDGE_BATCH else []

    def forget(self) -> None:
        """The trials that wait for the judge."""
        self._waiting = []

    async def flush(self) -> AsyncIterator[Scored]:
        """Judges all that wait together, so that the judge loads once. Leaves out any that is not free."""
        waiting, self._waiting = self._waiting, []
        if not (waiting and self.judge):
            return
        await self.judge.prepare(check for _, case, _ in waiting for check in case.judged)
        asked = (self.judge.score(case, trial.trace, request.if_free) for request, case, trial in waiting)
        tasks = list(map(asyncio.ensure_future, asked))
        try:
            for (request, case, trial), task in zip(waiting, tasks, strict=True):
                if (scores := await task) is not None:
                    yield Scored(request, case, with_rulings(request, trial, scores))
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


@asynccontextmanager
async def open_scorer(
    settings: Settings,
    code: CodeChecks,
    cases: Iterable[Case],
    labels: Sequence[Label],
    dataset: Dataset | None,
    backend: Backend,
) -> AsyncIterator[Scorer]:
    """Ready for these cases. The dataset tells which rubrics have taken the place of others."""
    cases, known = list(cases), Labels(labels)
    async with aclosing(code):
        await code.verify(cases)
        judged = any(case.judged for case in cases)
        judge = ModelJudge(settings, backend, evidence(known.standing(), dataset)) if judged else None
        yield Scorer(code, known, judge)


def with_rulings(request: Request, trial: Trial, rulings: list[Score]) -> Trial:
    scores = [*trial.scores, *rulings]
    return Trial.of(
        request, trial.trace, [*scores, _ONLY_ADVICE] if all(s.advice for s in scores) else scores
    )
