"""`gate run`: from the settings to a published verdict."""

import asyncio
import os
import time
from contextlib import AsyncExitStack, ExitStack, aclosing, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from gate.agents.drift import find_drift
from gate.agents.user import ready_users_model
from gate.console import say
from gate.dataset.config import with_files
from gate.dataset.file import check_selection, load_dataset
from gate.dataset.settings import Settings
from gate.errors import Outage
from gate.github.event import read_context
from gate.proxy.backend import Backend
from gate.report import words
from gate.report.judges import standings
from gate.run.history import HistoryFolder
from gate.run.plan import Plan, make_plan
from gate.run.progress import Progress
from gate.run.publish import publish, publish_early, published_failures
from gate.run.runner import Runner
from gate.run.search import Searches, seconds_to_search
from gate.run.sides import set_up_head
from gate.run.summary import case_results, replay_command, suite_figures
from gate.run.tally import Tally
from gate.run.trends import with_history
from gate.scoring.bans import dead_bans
from gate.scoring.code import CodeChecks, verify_files
from gate.scoring.judge.judge import ModelJudge
from gate.scoring.scorer import open_scorer
from gate.scoring.stored import StoredRun, TrialLog, keep_dataset
from gate.store import runs
from gate.text import count
from gate.verdict import shards
from gate.verdict.ledger import Ledger
from gate.verdict.results import Calibration, Result, verdict_of
from gate.verdict.schedule import Schedule


def run(settings: Settings) -> Result:
    started, context = time.monotonic(), read_context(os.environ)
    if context is None and (settings.case or settings.tag) and settings.dataset.exists():
        # A typing mistake is no reason to lose the last run.
        check_selection(load_dataset(settings.dataset).cases(), settings.case, settings.tag)
    with published_failures(settings, context):
        with ExitStack() as stack:
            scratch = Path(
                stack.enter_context(TemporaryDirectory(prefix="gate-", ignore_cleanup_errors=True))
            )
            folder = runs.set_aside(settings.out, settings.baseline)
            baseline = stack.enter_context(closing(StoredRun(folder))) if folder else None
            runs.clear(settings.out)
            plan = make_plan(settings, context, scratch, baseline.dataset if baseline else None)
            keep_dataset(settings.out, plan.head.dataset)
            tally = Tally(stack.enter_context(closing(TrialLog(settings.out))))
            history = HistoryFolder(settings, context)
            result = with_history(_Run(plan, baseline, tally, started).result(), history)
        publish(result, settings.out, context)
        if not settings.baseline:
            runs.drop_baseline(settings.out)
    return result


class _Run:
    def __init__(self, plan: Plan, baseline: StoredRun | None, tally: Tally, started: float) -> None:
        self._plan, self._baseline, self._tally, self._started = plan, baseline, tally, started
        settings = plan.settings
        has_base = bool(baseline or (plan.revision and not plan.trouble))
        whole = len(plan.whole.cases) if settings.shard else None
        self._ledger = Ledger(plan.policy.rules, settings.runs, settings.error_budget, has_base, whole)
        self._drift: list[str] = []
        self._judge: ModelJudge | None = None
        self._judges: list[Calibration] = []
        self._searches: Searches | None = None

    def result(self) -> Result:
        try:
            return asyncio.run(self._result())
        except KeyboardInterrupt:
            if self._searches is None:
                raise
            return self._searches.result()

    async def _result(self) -> Result:
        plan, settings, tally = self._plan, self._plan.settings, self._tally
        errors = [plan.trouble] if plan.trouble and plan.unchecked else []
        tally.notes += [plan.trouble] if plan.trouble and not plan.unchecked else []
        if names := ", ".join(os.path.relpath(path) for path in plan.manifests):
            tally.note(f"This change edits {names}, so the base runs on its own packages.")
        timed = any(case.timed for case in plan.policy.cases.values())
        async with aclosing(Backend(settings, timed)) as backend, AsyncExitStack() as stack:
            runner = None
            try:
                runner = await self._replay(backend, stack)
            except Outage as outage:
                errors.insert(0, str(outage))
            self._note_judge()
            tally.add_calls(backend.users_calls[False], backend.users_calls[True])
            result = self._verdict(backend, errors)
            if runner and (seconds := seconds_to_search(plan, result)):
                result = await self._with_culprits(result, runner, seconds)
        return result.model_copy(update={"notes": [*result.notes, *backend.notes]})

    async def _with_culprits(self, verdict: Result, runner: Runner, seconds: float) -> Result:
        searches = self._searches = Searches(runner, verdict, seconds)
        publish_early(verdict, self._plan.head.settings.out, self._plan.context)
        say(
            f"{words.headline(verdict)}. Looking for the cause, for up to {seconds:.0f} s. Ctrl-C skips that."
        )
        await searches.run()
        return searches.result()

    def _verdict(self, backend: Backend, errors: list[str]) -> Result:
        plan, settings, ledger, tally = self._plan, self._plan.settings, self._ledger, self._tally
        dead = dead_bans(plan.policy.cases, tally.tools["head"], tally.tools["base"])
        cases = case_results(plan, ledger, tally, dead)
        notes = [f"The case {id} cannot pass: {why}." for id, why in dead.items()][:5]
        commit, error = plan.context and plan.context.head_sha, "\n".join(errors) or None
        compared = (
            f"the run in {settings.baseline}" if self._baseline else plan.revision and plan.revision.sha
        )
        return Result(
            verdict=verdict_of(cases, plan.broken or bool(self._drift), error),
            cases=cases,
            error=error,
            notes=[*tally.notes, *notes],
            drift=self._drift,
            weakenings=list(plan.weakenings),
            weakening_allowed=plan.allowed,
            cases_accepted=plan.approved == "cases",
            suite=suite_figures(ledger, tally),
            name=settings.name,
            commit=commit,
            shard=settings.shard
            and shards.describe(plan.whole, *settings.shard, ledger, f"{commit} {compared}"),
            dataset=str(settings.dataset),
            base=compared if ledger.has_base else None,
            ollama=backend.catalog.version,
            models=backend.catalog.used(),
            judges=self._judges,
            cost=tally.cost(time.monotonic() - self._started),
            replay=replay_command(settings.flags),
        )

    async def _replay(self, backend: Backend, stack: AsyncExitStack) -> Runner:
        """The scorer stays open until `stack` ends."""
        plan, settings, cases = self._plan, self._plan.settings, self._plan.policy.cases
        # The head's own files are tried too, so that a change cannot merge broken ones.
        await verify_files(plan.head.dataset.cases().values(), settings.python)
        self._drift = await find_drift(with_files(settings))
        code = CodeChecks(
            settings.python, plan.held, plan.checkout.place(Path.cwd()) if plan.held else Path()
        )
        scoring = open_scorer(settings, code, cases.values(), plan.policy.labels, plan.head.dataset, backend)
        scorer = await stack.enter_async_context(scoring)
        self._judge = scorer.judge
        head = set_up_head(settings, backend.catalog)
        ready_users_model(cases.values(), backend)
        if head.model:
            await backend.preload(head.model)
        say(f"Replaying {count(len(cases), 'case')}, at least {count(settings.runs, 'time')} each.")
        with closing(Progress()) as progress:
            runner = Runner(plan, self._ledger, self._tally, progress, backend, scorer, head, self._baseline)
            async with aclosing(runner):
                await self._until_settled(runner)
        return runner

    async def _until_settled(self, runner: Runner) -> None:
        budget = self._plan.settings.time_budget
        schedule = Schedule(self._ledger, hurry=budget is not None)
        try:
            async with asyncio.timeout(budget and budget - (time.monotonic() - self._started)) as limit:
                while requests := schedule.next():
                    await runner.run(requests)
        except TimeoutError:
            if not limit.expired():
                raise
            self._tally.note(
                f"The time budget of {budget:g} s ran out. Run it again to go on from the cache."
            )

    def _note_judge(self) -> None:
        if not (judge := self._judge):
            return
        self._judges = judge.calibrations
        self._tally.notes += standings(self._judges)
        if advised := self._tally.advised:
            self._tally.note(
                f"As advice, it would have failed {count(advised, 'trial')}; report.html has its reasons."
            )
        self._tally.add_calls(judge.calls, judge.cached_calls)
