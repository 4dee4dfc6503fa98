"""The sentences that every report shares."""

from collections import Counter
from typing import get_args

from gate.records.results import CaseResult, Result, Status
from gate.records.text import count

ORDER: tuple[Status, ...] = get_args(Status)


def headline(result: Result) -> str:
    verdict = {"pass": "Passed", "regression": "Failed", "undecided": "Undecided"}[result.verdict]
    if not result.cases:
        return f"{verdict}: the gate could not run"
    counts = Counter(case.status for case in result.cases)
    parts = ", ".join(f"{counts[status]:,} {status}" for status in ORDER if counts[status])
    return f"{verdict}: {parts} of {count(len(result.cases), 'case')}"


def worst_first(result: Result) -> list[CaseResult]:
    return sorted(result.cases, key=lambda case: ORDER.index(case.status))


def rate(passed: int, trials: int) -> str:
    return f"{passed}/{trials} ({passed / trials:.0%})" if trials else "not run"


def cost(result: Result) -> str:
    spent = result.cost
    saved = f", saving {duration(spent.saved_seconds)}" if spent.saved_seconds >= 1 else ""
    return (
        f"{count(spent.trials, 'trial')} in {duration(spent.seconds)}. "
        f"{count(spent.model_calls, 'model call')}, and {spent.cached_calls:,} answered by the cache{saved}."
    )


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else "{} min {} s".format(*divmod(round(seconds), 60))
