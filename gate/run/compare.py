"""`gate compare`: the suite on each of several models, with the same seeds."""

import time
from collections.abc import Sequence
from contextlib import aclosing, closing
from functools import partial

from gate.agents.user import ready_users_model
from gate.console import say, secrets
from gate.dataset.file import check_selection, load_dataset
from gate.dataset.labels import load_labels
from gate.dataset.settings import Settings
from gate.errors import BadInput, Outage
from gate.proxy.backend import Backend
from gate.proxy.targets import Swap, hosted_name
from gate.report import comparison as reports
from gate.report.html import comparison_html
from gate.report.judges import standings
from gate.run.lanes import Lanes, Terms
from gate.run.progress import Progress
from gate.run.sides import set_up_head
from gate.run.tally import Spending
from gate.run.tryouts import Tryouts
from gate.scoring.code import CodeChecks
from gate.scoring.scorer import open_scorer
from gate.scoring.stored import TrialLog
from gate.store import runs
from gate.text import count, suggest
from gate.verdict import weakening
from gate.verdict.comparison import Comparison, Contest, Outcome
from gate.verdict.trials import Request, Trial

FOLDER, RESULT = "compare", "comparison.json"


class Compare:
    def __init__(self, settings: Settings, specs: Sequence[str], replaced: str | None) -> None:
        """`replaced` is the agent's model that the others stand in for. With none, they stand in for all."""
        # To name a hosted model is to allow it.
        providers = {each[0] for spec in specs if (each := hosted_name(spec, settings))}
        providers -= {each.partition("=")[0].lower() for each in settings.hosted}
        self._settings = settings.model_copy(update={"hosted": [*settings.hosted, *sorted(providers)]})
        self._specs, self._replaced, self.out = specs, replaced, settings.out / FOLDER
        self._terms = weakening.Terms(settings, load_dataset(settings.dataset), load_labels(settings.labels))
        check_selection(self._terms.dataset.cases(), settings.case, settings.tag)
        self._cases = {
            id: case for id, case in self._terms.dataset.cases().items() if self._terms.selects(case)
        }
        self._trials: dict[str, dict[str, dict[int, Outcome]]] = {}
        # Why each model's trials could not be scored.
        self._unscored: dict[str, list[str]] = {}
        self._spending, self._seen = Spending(), set[str]()

    async def run(self) -> Comparison:
        started, settings, terms = time.monotonic(), self._settings, self._terms
        runs.make(settings.out)
        runs.clear(self.out, RESULT)
        async with (
            aclosing(Backend(settings, any(case.timed for case in self._cases.values()))) as backend,
            open_scorer(
                settings,
                CodeChecks(settings.python),
                self._cases.values(),
                terms.labels,
                terms.dataset,
                backend,
            ) as scorer,
            aclosing(Lanes(set_up_head(settings, backend.catalog), backend)) as lanes,
        ):
            ready_users_model(self._cases.values(), backend)
            swaps = self._swaps(backend)
            self._trials = {name: {case: {} for case in self._cases} for name in swaps}
            contest = await self._until_settled(swaps, lanes, Tryouts(self._cases, backend, scorer))
            notes = [*self._notes(), *(standings(scorer.judge.calibrations) if scorer.judge else [])]
        update = {"notes": [*notes, *backend.notes], "cost": self._spending.cost(time.monotonic() - started)}
        found = secrets().masked(contest.comparison().model_copy(update=update))
        pages = {
            "report.md": [reports.markdown(found)],
            "report.html": comparison_html(found, runs.trial_lines(self.out)),
        }
        runs.write(self.out, found, pages, RESULT)
        return found

    def _swaps(self, backend: Backend) -> dict[str, Swap]:
        swaps: dict[str, Swap] = {}
        for place, spec in enumerate(self._specs, 1):
            target = backend.target(spec)
            name = target.name if target.name not in swaps else f"{target.name} ({place})"
            swaps[name] = Swap(target, self._replaced, self._seen)
        return swaps

    async def _until_settled(self, swaps: dict[str, Swap], lanes: Lanes, tryouts: Tryouts) -> Contest:
        step, done = self._settings.runs, 0
        contest, wanted = Contest(self._trials, step), {name: list(self._cases) for name in swaps}
        faked = {fake.tool for case in self._cases.values() for fake in case.fakes}
        say(
            f"Replaying {count(len(self._cases), 'case')} on each model, at least {count(step, 'time')} each."
        )
        with closing(TrialLog(self.out)) as log, closing(Progress()) as progress:
            while wanted:
                progress.expect(step * sum(map(len, wanted.values())))
                # One model at a time, so that a server does not load them in turn.
                for name, cases in wanted.items():
                    requests = [Request(case, "head", done + n + 1) for case in cases for n in range(step)]
                    keep = partial(self._keep, name, log, progress)
                    await tryouts.run(lanes, requests, keep, Terms(faked, swap=swaps[name]))
                    self._check(name, swaps[name])
                wanted = contest.wanted(done := done + step)
        return contest

    def _keep(self, model: str, log: TrialLog, progress: Progress, trial: Trial, same_as: str | None) -> None:
        trace = trial.trace
        log.append(secrets().masked(trial.model_copy(update={"model": model})))
        progress.advance(trial.outcome == "fail")
        self._spending.spend(trace.model_calls, 1)
        if trial.outcome == "unscored":
            self._unscored.setdefault(model, []).append(str(trial.problem and trial.problem.reason))
        else:
            figures = trace.tokens, trace.dollars, trace.seconds
            self._trials[model][trial.case][trial.trial] = Outcome(trial.outcome == "pass", same_as, *figures)

    def _check(self, name: str, swap: Swap) -> None:
        """A model that was never asked would look exactly as good as any other."""
        if not self._seen:
            raise BadInput(
                "No model call of the agent passed the gate's proxy, so no model could be swapped. "
                "Have its client read OLLAMA_HOST or OPENAI_BASE_URL, and see that `gate run` works."
            )
        if self._replaced and not any(map(swap.applies, [*self._seen])):
            hint = suggest(self._replaced, self._seen)
            raise BadInput(f"The agent never asked for {self._replaced!r}{hint}. Correct --replace.")
        if not any(self._trials[name].values()):
            raise Outage(f"No trial on {name} could be scored: {self._unscored[name][0]}")

    def _notes(self) -> list[str]:
        notes = [
            f"Not scored, and so left out: {count(len(reasons), 'trial')} on {model}. The first: {reasons[0]}"
            for model, reasons in self._unscored.items()
        ]
        if len(self._seen) > 1 and not self._replaced:
            names = ", ".join(sorted(self._seen))
            notes.append(f"All the agent's models were swapped: {names}. To swap only one, give --replace.")
        return notes
