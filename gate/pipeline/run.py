"""`gate run`: from the dataset to a published verdict."""

import asyncio
import os
import time
from collections.abc import Mapping
from contextlib import AsyncExitStack, ExitStack, aclosing, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gate.errors import BadInput, Outage
from gate.github.event import Context, read_context
from gate.pipeline.backend import open_backend
from gate.pipeline.base import Footing, find_footing
from gate.pipeline.catalog import Catalog
from gate.pipeline.console import Progress, say
from gate.pipeline.drift import find_drift
from gate.pipeline.judging import Bench, judge_for
from gate.pipeline.lanes import Subject
from gate.pipeline.marking import open_marker
from gate.pipeline.publish import destination, publish, published_failures
from gate.pipeline.sides import Sides
from gate.pipeline.subjects import base_subject, head_subject
from gate.pipeline.summary import case_results, suite_figures
from gate.pipeline.tally import Tally
from gate.records.judging import Calibration
from gate.records.results import Result, verdict_of
from gate.records.serving import Model
from gate.records.settings import Settings
from gate.records.text import count
from gate.report.judges import standings
from gate.store import runs
from gate.store.config import load_settings
from gate.verdict import shards
from gate.verdict.ledger import Ledger
from gate.verdict.schedule import Schedule


def run(given: Mapping[str, Any]) -> Result:
    started = time.monotonic()
    context = read_context(os.environ)
    to = destination(given)
    with published_failures(to, context):
        try:
            settings = load_settings(given)
        except BadInput:
            runs.clear(to.out)
            raise
        with ExitStack() as stack:
            result = _Run(settings, given, context, stack, started).result()
        publish(result, settings.out, context)
    return result


class _Run:
    def __init__(
        self,
        settings: Settings,
        given: Mapping[str, Any],
        context: Context | None,
        stack: ExitStack,
        started: float,
    ) -> None:
        self._given, self._context, self._started = given, context, started
        self._scratch = Path(
            stack.enter_context(TemporaryDirectory(prefix="gate-", ignore_cleanup_errors=True))
        )
        # Opened first, because it may be the folder that this run is about to write.
        self._stored = (
            stack.enter_context(closing(runs.StoredRun(settings.baseline))) if settings.baseline else None
        )
        runs.clear(settings.out)
        self._footing: Footing = find_footing(settings, given, context, self._scratch, self._stored)
        self._whole = self._footing.in_force()
        self._terms = shards.part(self._whole, *settings.shard) if settings.shard else self._whole
        self._settings = settings = self._terms.settings
        self._grader = self._footing.verified_grader(self._terms.cases.values())
        runs.keep_dataset(settings.out, self._footing.head.dataset)
        self._timed = any(case.timed for case in self._terms.cases.values())
        self._catalog = Catalog(settings.ollama_url, stack)
        self._tally = Tally(stack.enter_context(closing(runs.TrialLog(settings.out))))
        has_base = bool(self._stored or (self._footing.revision and not self._footing.trouble))
        whole = len(self._whole.cases) if settings.shard else None
        self._ledger = Ledger(self._terms.rules, settings.runs, settings.error_budget, has_base, whole)
        self._judges: list[Calibration] = []
        self._commit = context.head_sha if context else None
        self._notes = [self._footing.trouble] if self._footing.trouble and not self._footing.blind else []

    def result(self) -> Result:
        settings, footing, ledger = self._settings, self._footing, self._ledger
        error = footing.trouble if footing.blind else None
        drift: list[str] = []
        try:
            drift = find_drift(settings)
            judge = judge_for(self._terms.cases.values(), settings, self._catalog)
            head = head_subject(settings, self._catalog)
            say(
                f"Replaying {count(len(ledger.rules), 'case')}, at least {count(settings.runs, 'time')} each."
            )
            asyncio.run(self._replay(head, judge))
        except Outage as outage:
            error = "\n".join(filter(None, [str(outage), error]))
        cases = case_results(ledger, self._tally, footing.head.dataset.lines(), self._given)
        compared = (
            f"the run in {settings.baseline}" if self._stored else footing.revision and footing.revision.sha
        )
        return Result(
            verdict=verdict_of(cases, footing.broken or bool(drift), error),
            cases=cases,
            error=error,
            notes=[*self._notes, *self._tally.offered.doubts(self._terms.cases.values())[:5]],
            drift=drift,
            weakenings=footing.weakenings,
            weakening_allowed=footing.allowed,
            suite=suite_figures(ledger, self._tally),
            name=settings.name,
            commit=self._commit,
            shard=settings.shard
            and shards.describe(self._whole, *settings.shard, ledger, f"{self._commit} {compared}"),
            dataset=str(settings.dataset),
            base=compared if ledger.has_base else None,
            ollama=self._catalog.version,
            models=self._catalog.used(),
            judges=self._judges,
            cost=self._tally.cost(time.monotonic() - self._started),
        )

    async def _replay(self, head: Subject, judge: Model | None) -> None:
        budget = self._settings.time_budget
        schedule = Schedule(self._ledger, hurry=budget is not None)
        async with AsyncExitStack() as stack:
            backend = await stack.enter_async_context(
                open_backend(self._settings, self._catalog, self._notes, self._timed)
            )
            progress = stack.enter_context(closing(Progress()))
            base = partial(base_subject, self._footing, self._catalog, self._settings.timeout)
            grader = await stack.enter_async_context(aclosing(self._grader))
            marker = open_marker(
                self._settings, grader, self._terms.labels, self._footing.head.dataset, judge, backend
            )
            if marker.bench:
                stack.callback(self._note_judge, marker.bench)
            sides = Sides(
                self._terms,
                self._ledger,
                self._tally,
                progress,
                backend,
                marker,
                head,
                base,
                self._stored,
                self._notes,
            )
            stack.push_async_callback(sides.close)
            try:
                async with asyncio.timeout(budget and budget - (time.monotonic() - self._started)) as limit:
                    while requests := schedule.next():
                        await sides.run(requests)
            except TimeoutError:
                if not limit.expired():
                    raise
                self._notes.append(
                    f"The time budget of {budget:g} s ran out. Run it again to go on from the cache."
                )

    def _note_judge(self, bench: Bench) -> None:
        self._judges = bench.calibrations
        self._notes += standings(self._judges)
        if advised := self._tally.advised:
            self._notes.append(
                f"As advice, it would have failed {count(advised, 'trial')}; report.html has its reasons."
            )
        self._tally.add_calls(bench.calls, bench.cached_calls)
