"""After a red: replays broken cases on mixes of the base and the head, to find the lines that broke them."""

import asyncio
import re
import time
from collections import Counter
from contextlib import suppress
from functools import partial

from gate.errors import BadInput, GateError
from gate.ollama.catalog import NoModel
from gate.run.lanes import Lanes
from gate.run.mixes import Mixes
from gate.run.plan import Plan
from gate.run.runner import Runner
from gate.run.sides import set_up_base
from gate.run.tally import Spending
from gate.text import clip
from gate.verdict.culprits import CulpritSearch, Fall, Look, Undone
from gate.verdict.results import CaseResult, Place, Result, Search
from gate.verdict.trials import Request, Trial

_LEAST_SECONDS = 60
# Kept back for stopping the agents and writing the reports again.
_CLOSING_SECONDS = 2
_MOST_CASES = 12
# What code says when a part of it is missing. An agent may catch that, and go on.
_MISSING_CODE = re.compile(r"\S+ is not (?:defined|a function)|has no attribute \S+|No module named \S+")


def seconds_to_search(plan: Plan, verdict: Result) -> float:
    """None at all where there is nothing to explain, or no files to take back."""
    settings, spent = plan.head.settings, verdict.cost.seconds
    if (
        verdict.error
        or not plan.revision
        or plan.revision.moved
        or settings.agent_url
        or not _fallen(verdict)
    ):
        return 0
    wanted = max(_LEAST_SECONDS, spent / 2) if settings.search_time is None else settings.search_time
    seconds = min(wanted, settings.time_budget - spent) if settings.time_budget else wanted
    return seconds if seconds > _CLOSING_SECONDS else 0


def _fallen(verdict: Result) -> list[CaseResult]:
    """One case of each kind of failure first, and the clearest falls among those."""

    def fall(case: CaseResult) -> float:
        return case.base_passed / case.base_trials - case.passed / case.trials

    compared = (
        case for case in verdict.cases if case.status == "regressed" and case.base_trials and case.trials
    )
    kinds, ranked = Counter[str | None](), []
    for case in sorted((case for case in compared if fall(case) > 0), key=lambda case: -fall(case)):
        kinds[kind := case.example.root if case.example else None] += 1
        ranked.append((kinds[kind], case))
    return [case for _, case in sorted(ranked, key=lambda pair: pair[0])[:_MOST_CASES]]


class Searches:
    def __init__(self, runner: Runner, verdict: Result, seconds: float) -> None:
        self._runner, self._verdict, self._seconds = runner, verdict, seconds
        self._started = time.monotonic()
        self._deadline = self._started + seconds - _CLOSING_SECONDS
        self._searches: dict[str, CulpritSearch] = {}
        self._finished: set[str] = set()
        self._stopped = "the search was interrupted"
        self._spending, self._tryouts = Spending(), runner.tryouts()
        # The mix that is running. It has no lanes if it cannot start.
        self._undone: Undone | None = None
        self._lanes: Lanes | None = None

    async def run(self) -> None:
        try:
            async with asyncio.timeout_at(self._deadline):
                await self._search(await asyncio.to_thread(Mixes, self._runner.plan, self._deadline))
        except TimeoutError:
            self._stopped = f"its {self._seconds:.0f} s ran out. Allow more with --search-time"
        except Exception as error:
            # The verdict stands whatever happens here.
            self._stopped = clip(" ".join(str(GateError.of(error)).splitlines()[-2:]), 300).rstrip(".")
        finally:
            await self._stop_the_mix()

    def result(self) -> Result:
        """The verdict with all that was found so far."""
        cases = []
        for case in self._verdict.cases:
            if search := self._searches.get(case.id):
                case = _with_search(case, search.report(None if case.id in self._finished else self._stopped))
            cases.append(case)
        cost = self._spending.cost(time.monotonic() - self._started)
        return self._verdict.model_copy(update={"cases": cases, "search_cost": cost})

    async def _search(self, mixes: Mixes) -> None:
        fixes: list[Undone] = []
        for case in _fallen(self._verdict) if mixes.edits else []:
            table, tally = self._runner.ledger.tables[case.id], self._runner.tally
            lost = [n for n, passed in sorted(table.head.items()) if not passed and table.base.get(n)]
            counts = ((sum(side.values()), len(side)) for side in (table.base, table.head))
            known = {
                way for kept in tally.kept[case.id, "head"].values() for way in _errors(tally.read(kept))
            }
            replay = partial(self._replay, mixes, case.id, known)
            search = self._searches[case.id] = CulpritSearch(
                mixes.edits, Fall(next(counts), next(counts), lost), replay
            )
            await search.run(fixes)
            fixes += [fix for fix in search.fixes if fix not in fixes]
            self._finished.add(case.id)

    async def _replay(
        self, mixes: Mixes, case: str, known_errors: set[str], undone: Undone, trials: list[int]
    ) -> dict[int, Look]:
        # Installing packages holds up the event loop, and its timer with it.
        if time.monotonic() >= self._deadline:
            raise TimeoutError
        runner, looks = self._runner, dict.fromkeys(trials, Look(False, is_strange=True))

        def keep(trial: Trial, same_as: str | None) -> None:
            self._spending.spend(trial.trace.model_calls, 1)
            is_new = trial.outcome == "fail" and not _errors(trial) <= known_errors
            looks[trial.trial] = Look(trial.outcome == "pass", is_new or trial.outcome == "unscored", same_as)

        with suppress(BadInput, NoModel):
            if undone != self._undone:
                await self._stop_the_mix()
                self._undone = undone
                self._lanes = Lanes(
                    set_up_base(runner.plan, runner.backend, mixes.write(undone)), runner.backend
                )
            if self._lanes:
                await self._tryouts.run(self._lanes, [Request(case, "base", n) for n in trials], keep)
                return looks
        await self._stop_the_mix()
        return looks

    async def _stop_the_mix(self) -> None:
        lanes, self._lanes = self._lanes, None
        if lanes:
            await lanes.aclose()


def _errors(trial: Trial) -> set[str]:
    trace = trial.trace
    said = [trace.answer or "", *(call.result or "" for call in trace.tool_calls)]
    found = {each for text in said for each in _MISSING_CODE.findall(text[:2000])}
    if trace.error and not trace.was_stopped:
        # Other messages quote what the model wrote, which differs from trial to trial.
        is_crash = trace.error.category == "crash"
        found.add(re.sub(r"\d+", "", trace.error.message)[:60] if is_crash else trace.error.category)
    return found


def _with_search(case: CaseResult, search: Search) -> CaseResult:
    culprits = [Place(file=cause.file, line=cause.line) for cause in search.causes]
    return case.model_copy(update={"search": search, "culprits": culprits})
