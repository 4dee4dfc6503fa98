"""What a run keeps of each trial. The trial itself is on disk."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from sys import intern
from typing import NamedTuple

from gate.checks.findings import Aspect, Outcome
from gate.console import secrets
from gate.scoring.bans import KnownTools
from gate.scoring.stored import TrialLog
from gate.trace.traces import ModelCall
from gate.verdict.doubts import path_odds
from gate.verdict.results import Cost
from gate.verdict.trials import Request, Side, Trial

# Of a trial's tool calls, reports show this many.
MOST_CALLS = 12


class Kept(NamedTuple):
    position: int
    outcome: Outcome
    tokens: int | None
    dollars: float | None
    steps: int | None
    seconds: float | None
    # Run because the verdict needed it, which depends on how the head did.
    chosen: bool
    critical: bool
    # Equal for trials that could not have differed.
    same_as: str | None
    # The chance of its steps, by the model's own odds.
    odds: float | None
    # The first tools that it called. None where calls may be hidden.
    path: tuple[str, ...] | None


class Spending:
    """The trials and the model calls that some work took."""

    def __init__(self) -> None:
        self._trials = self._fresh = self._cached = self._unpriced = 0
        self._saved = self._dollars = 0.0

    def spend(self, calls: Sequence[ModelCall], trials: int = 0) -> None:
        cached = [call.seconds or 0 for call in calls if call.cached]
        self.add_calls(len(calls) - len(cached), len(cached))
        self._saved += sum(cached)
        self._trials += trials
        prices = [call.dollars for call in calls if call.reply and not call.cached]
        self._dollars += sum(filter(None, prices))
        self._unpriced += prices.count(None)

    def add_calls(self, fresh: int, cached: int) -> None:
        self._fresh += fresh
        self._cached += cached

    def cost(self, seconds: float) -> Cost:
        return Cost(
            seconds=round(seconds, 2),
            trials=self._trials,
            model_calls=self._fresh,
            cached_calls=self._cached,
            saved_seconds=round(self._saved, 2),
            dollars=round(self._dollars, 8),
            unpriced_calls=self._unpriced,
        )


class Tally(Spending):
    def __init__(self, log: TrialLog) -> None:
        super().__init__()
        self._log = log
        self.kept: dict[tuple[str, Side], dict[int, Kept]] = defaultdict(dict)
        self.failures: dict[str, Counter[Aspect]] = defaultdict(Counter)
        # Trials that an untrusted judge would have failed.
        self.advised = 0
        self.tools = {"head": KnownTools(), "base": KnownTools()}
        self.notes: list[str] = []

    def add(self, request: Request, trial: Trial, ran: bool = True, same_as: str | None = None) -> None:
        """`ran` is false for a trial of a stored run."""
        trace = trial.trace
        steps = None if trace.blind else len(trace.steps)
        chosen = ran and not request.if_free
        stored = secrets().masked(trial)
        if stored is not trial and stored.trace.digest != trace.digest:
            stored = stored.model_copy(update={"masked": True})
        kept = Kept(
            self._log.append(stored),
            trial.outcome,
            trace.tokens,
            trace.dollars,
            steps,
            trace.seconds,
            chosen,
            bool(trial.critical),
            same_as,
            path_odds(trace.choices),
            None
            if trace.blind
            else tuple(intern(call.name) for call in stored.trace.tool_calls[:MOST_CALLS]),
        )
        self.kept[trial.case, trial.side][trial.trial] = kept
        self.tools[trial.side].add(trial.case, trace)
        if trial.side == "head" and trial.outcome == "fail":
            self.failures[trial.case].update({score.aspect for score in trial.failures})
        self.advised += trial.side == "head" and any(
            s.scorer == "judge" and s.advice and s.outcome == "fail" for s in trial.scores
        )
        if ran:
            self.spend(trace.model_calls, 1)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def read(self, kept: Kept) -> Trial:
        return self._log.read(kept.position)
