"""Adds to a result what earlier runs can tell: each case's trend, and a base that did not run."""

from collections.abc import Sequence

from gate.console import secrets
from gate.run.history import HistoryFolder
from gate.run.summary import mean_shift
from gate.verdict.history import RunRecord
from gate.verdict.moves import moved_on_average
from gate.verdict.rates import interval
from gate.verdict.results import CaseResult, Result, Shift, Usage

TREND_RUNS = 20


def with_history(result: Result, folder: HistoryFolder) -> Result:
    """Records this run too. For shards, `gate merge` does both."""
    if result.shard:
        return result
    record = folder.record_of(secrets().masked(result))
    runs = [run for run in (*folder.read(TREND_RUNS - 1)[0].runs, record) if run.setup == record.setup]
    bases = [
        run for run in folder.of_commit(result.base or "") if run.setup == record.setup and not run.edited
    ]
    if record.cases:
        folder.add(record)
    cases = [_with_base(_with_trend(case, runs), bases) for case in result.cases]
    recalled = [case for case in cases if case.base_is_recorded]
    suite = result.suite
    if suite and recalled and not suite.pairs:
        suite = suite.model_copy(
            update={key: _shift(recalled, key) for key in ("tokens", "dollars", "seconds")}
        )
    return result.model_copy(update={"cases": cases, "suite": suite})


def _with_trend(case: CaseResult, runs: Sequence[RunRecord]) -> CaseResult:
    rates = [round(run.rate(case.id), 2) for run in runs if case.id in run.places]
    return case.model_copy(update={"trend": rates}) if len(rates) > 1 else case


def _with_base(case: CaseResult, bases: Sequence[RunRecord]) -> CaseResult:
    """Only beside a case that passed, so that no reader takes these figures for the verdict's evidence."""
    run = next((run for run in bases if case.id in run.places), None)
    if run is None or case.base_trials or case.status != "passing":
        return case
    at = run.places[case.id]
    usage = Usage(tokens=run.tokens[at], dollars=run.dollars[at], seconds=run.seconds[at])
    update = {
        "base_is_recorded": True,
        "base_passed": run.passed[at],
        "base_trials": run.trials[at],
        "base_interval": interval(run.passed[at], run.trials[at]),
        "base_usage": usage,
        "moved": moved_on_average(usage, case.usage) if case.usage else [],
    }
    return case.model_copy(update=update)


def _shift(cases: list[CaseResult], key: str) -> Shift | None:
    pairs = [(getattr(case.base_usage, key, None), getattr(case.usage, key, None)) for case in cases]
    return mean_shift(pairs)
