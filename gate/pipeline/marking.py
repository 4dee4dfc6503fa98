"""The layers of scoring, in order: code, then a person's label, then the judge."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

from gate.pipeline.grading import Grader
from gate.pipeline.judging import Bench, evidence
from gate.records.cases import Case, Dataset
from gate.records.judging import Label
from gate.records.serving import Model
from gate.records.settings import Settings
from gate.records.traces import Trace
from gate.records.trials import Request, Score, Trial
from gate.scoring.labels import Labels, overrule
from gate.serving.backend import Backend

# Trials wait in memory for the judge, so that the server does not swap models for each.
JUDGE_BATCH = 500
_ONLY_ADVICE = Score(
    scorer="judge",
    outcome="unscored",
    category="untrusted_judge",
    reason="the case's only checks are an untrusted judge's. Add a check in code, or use a better judge",
)


@dataclass
class Marker:
    grader: Grader
    labels: Labels = field(default_factory=Labels)
    bench: Bench | None = None

    async def first(self, request: Request, case: Case, trace: Trace) -> tuple[Trial, bool]:
        """The trial as far as it can be scored with no model, and whether it waits for the judge."""
        scores = await self.grader.grade(case, trace)
        if label := self.labels.find(case.id, trace):
            return Trial.of(request, trace, overrule(label, case, scores)), False
        trial = Trial.of(request, trace, scores)
        return trial, bool(case.judged) and trial.outcome == "pass"

    async def judge(
        self, waiting: Sequence[tuple[Request, Case, Trial]]
    ) -> AsyncIterator[tuple[Request, Trial | None]]:
        """All together, so that the judge is loaded once. No trial for one that is not free after all."""
        if not waiting:
            return
        assert self.bench
        await self.bench.prepare(check for _, case, _ in waiting for check in case.judged)
        tasks = [
            asyncio.ensure_future(self.bench.score(case, trial.trace, request.if_free))
            for request, case, trial in waiting
        ]
        try:
            for (request, _, trial), task in zip(waiting, tasks, strict=True):
                scores = await task
                yield request, None if scores is None else with_rulings(request, trial, scores)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def mark(self, request: Request, case: Case, trace: Trace) -> Trial:
        trial, waits = await self.first(request, case, trace)
        async for _, judged in self.judge([(request, case, trial)] * waits):
            trial = judged or trial
        return trial


def open_marker(
    settings: Settings,
    grader: Grader,
    labels: Sequence[Label],
    dataset: Dataset | None,
    judge: Model | None,
    backend: Backend,
) -> Marker:
    known = Labels(labels)
    return Marker(
        grader, known, Bench(settings, judge, backend, evidence(known.standing(), dataset)) if judge else None
    )


def with_rulings(request: Request, trial: Trial, rulings: list[Score]) -> Trial:
    scores = [*trial.scores, *rulings]
    return Trial.of(
        request, trial.trace, [*scores, _ONLY_ADVICE] if all(s.advice for s in scores) else scores
    )
