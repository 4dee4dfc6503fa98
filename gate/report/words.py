"""The sentences that every report shares."""

from collections import Counter
from typing import get_args

from gate.records.results import CaseResult, Example, Result, Shift, Status, Weakening
from gate.records.text import count
from gate.records.trials import Aspect

ORDER: tuple[Status, ...] = get_args(Status)
DRIFT = "The fake tools differ from the MCP server's. Bring their definitions up to date:"


def headline(result: Result) -> str:
    verdict = {"pass": "Passed", "regression": "Failed", "undecided": "Undecided"}[result.verdict]
    if shard := result.shard:
        verdict += f" (shard {shard.index} of {shard.of})"
    if not result.cases:
        return f"{verdict}: {'the gate could not run' if result.error else 'no cases'}"
    counts = Counter(case.status for case in result.cases)
    parts = ", ".join(f"{counts[status]:,} {status}" for status in ORDER if counts[status])
    broken = not result.weakening_allowed and any(weakening.breaks for weakening in result.weakenings)
    reasons = "the dataset was weakened; " * broken + "the fake tools have drifted; " * bool(result.drift)
    return f"{verdict}: {reasons}{parts} of {count(len(result.cases), 'case')}"


def worst_first(result: Result) -> list[CaseResult]:
    return sorted(result.cases, key=lambda case: ORDER.index(case.status))


def weakening_groups(weakenings: list[Weakening], allowed: bool) -> list[tuple[str, list[Weakening]]]:
    """Each heading, with what goes under it."""
    override = "--allow-weakening (on a pull request, the gate-override label)"
    groups = [
        ("This change weakens the gate, and that was allowed:", weakenings * allowed),
        (
            f"The dataset may only grow. To make an exception, use {override}.",
            [weakening for weakening in weakenings if weakening.breaks and not allowed],
        ),
        (
            f"These weaken the gate, so they count only once merged, or with {override}:",
            [weakening for weakening in weakenings if not weakening.breaks and not allowed],
        ),
    ]
    return [group for group in groups if group[1]]


def rate(passed: int, trials: int, interval: tuple[float, float]) -> str:
    return f"{passed}/{trials} ({interval[0] * 100:.0f}-{interval[1]:.0%})" if trials else "not run"


def failures(case: CaseResult) -> str:
    return ", ".join(
        f"{aspect} {case.failures[aspect]}" for aspect in get_args(Aspect) if aspect in case.failures
    )


def path(calls: list[str]) -> str:
    return " > ".join(calls) or "no tool call"


def no_change(example: Example) -> str | None:
    if example.changes == []:
        return "The model saw no change before the runs parted, so look at the agent's own code."
    return None


def figures(result: Result) -> list[str]:
    if (suite := result.suite) is None:
        return []
    ks = sorted({1, len(suite.pass_hat_k)})
    hats = ", ".join(f"pass^{k} {suite.pass_hat_k[k - 1]:.0%}" for k in ks)
    sentences = [f"Over the first {count(suite.runs, 'run')} of each case: {hats}."]
    shifts = [
        _shift("pass rate", suite.pass_rate, ".0%"),
        _shift("tokens", suite.tokens, ",.0f"),
        _shift("steps", suite.steps, ".1f"),
        _shift("seconds", suite.seconds, ".1f"),
    ]
    if any(shifts):
        sentences.append(
            f"Base → head, on {count(suite.pairs, 'pair')} of runs: {', '.join(filter(None, shifts))}."
        )
    if suite.blind_above is not None:
        sentences.append(
            f"Had one reliable case fallen to a pass rate above {suite.blind_above:.0%}, "
            "this run would probably have missed it."
        )
    return sentences


def cost(result: Result) -> str:
    spent = result.cost
    saved = f", saving {duration(spent.saved_seconds)}" if spent.saved_seconds >= 1 else ""
    return (
        f"{count(spent.trials, 'trial')} in {duration(spent.seconds)}. "
        f"{count(spent.model_calls, 'model call')}, and {spent.cached_calls:,} answered by the cache{saved}."
    )


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else "{} min {} s".format(*divmod(round(seconds), 60))


def _shift(name: str, shift: Shift | None, style: str) -> str | None:
    return f"{name} {shift.base:{style}} → {shift.head:{style}}" if shift else None
