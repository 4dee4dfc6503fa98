"""Splits a run over machines, and joins the parts with the same guarantee.

A shard spends its cases' share of the error budget, so a red shard is a red run. Half of what the pooled
test may spend is kept back, to test the whole suite once the shards are joined.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from math import log

from gate.errors import BadInput
from gate.verdict.evidence import WHOLE_SUITE, worse_than_base
from gate.verdict.ledger import SUITE_SHARE, Ledger
from gate.verdict.results import RED, CaseResult, Cost, Result, Shard, Shift, Suite, verdict_of
from gate.verdict.weakening import Policy


def part(policy: Policy, index: int, of: int) -> Policy:
    """Cases are dealt out in the dataset's order, so one that is appended moves no other from its cache."""
    cases = dict(list(policy.cases.items())[index - 1 :: of])
    return replace(policy, cases=cases, rules={id: policy.rules[id] for id in cases})


def describe(whole: Policy, index: int, of: int, ledger: Ledger, code: str | None) -> Shard:
    """`code` names the commits under test."""
    tables = ledger.poolable().values()
    lost = won = 0
    rows = []
    for trial in range(1, min((table.length for table in tables), default=0) + 1):
        # Nobody can run a missing base trial once the shards are joined, so it is taken for a failure.
        looks = (t for t in tables if trial <= t.base_ends and not t.repeats(trial))
        gaps = [table.base.get(trial, False) - table.head[trial] for table in looks]
        lost, won = lost + gaps.count(1), won + gaps.count(-1)
        rows.append((lost, won))
    settings = whole.settings
    plan = [
        code,
        settings.runs,
        settings.error_budget,
        *(f"{c.meaning}{whole.rules[c.id]}" for c in whole.cases.values()),
    ]
    return Shard(
        index=index,
        of=of,
        plan=hashlib.sha256(str(plan).encode()).hexdigest()[:16],
        cases=list(whole.cases),
        error_budget=settings.error_budget,
        pairs=rows if tables else None,
    )


def merge(results: Sequence[Result]) -> Result:
    parts = {result.shard.index: (result, result.shard) for result in results if result.shard}
    errors = [result.error for result in results if result.error]
    if not parts:
        return Result(verdict="undecided", error=next(iter(errors), "No shard finished."))
    shards = [shard for _, shard in parts.values()]
    finished = [result for result, _ in parts.values()]
    _verify(results, shards)
    first = finished[0]
    missing = [str(index) for index in range(1, shards[0].of + 1) if index not in parts]
    if missing:
        errors.insert(0, f"No result came from shard {', '.join(missing)} of {shards[0].of}. Run it again.")
    ran = {case.id: case for result in finished for case in result.cases}
    unrun = CaseResult(id="", status="undecided", passed=0, trials=0, why="its shard is missing")
    cases = [ran.get(id) or unrun.model_copy(update={"id": id}) for id in shards[0].cases]
    cases = cases if missing else _pooled(cases, shards)
    error = "\n".join(dict.fromkeys(errors)) or None
    update = {
        "verdict": verdict_of(cases, any(result.verdict == "regression" for result in finished), error),
        "cases": cases,
        "error": error,
        "notes": list(dict.fromkeys(note for result in finished for note in result.notes)),
        "models": list({model.name: model for result in finished for model in result.models}.values()),
        "judges": list({judge.rubric: judge for result in finished for judge in result.judges}.values()),
        "suite": _suite(finished),
        "cost": _cost([result.cost for result in finished]),
        "shard": None,
    }
    return first.model_copy(update=update)


def _verify(results: Sequence[Result], shards: list[Shard]) -> None:
    if any(result.shard is None and result.cases for result in results):
        raise BadInput("One of these runs was not made with --shard, so it cannot be merged.")
    if len(shards) < sum(result.shard is not None for result in results):
        raise BadInput("The same shard is given twice. Give each folder once.")
    if len({(shard.of, shard.plan) for shard in shards}) > 1:
        raise BadInput("These shards differ in their commit, dataset or settings. Run them all again, alike.")
    digests = {(model.name, model.digest) for result in results for model in result.models}
    if len(digests) > len(dict(digests)):
        raise BadInput("These shards ran different versions of one model. Clear their model caches.")


def _pooled(cases: list[CaseResult], shards: list[Shard]) -> list[CaseResult]:
    tables = [shard.pairs for shard in shards if shard.pairs is not None]
    rows = min(map(len, tables), default=0)
    if not rows or any(case.status in RED for case in cases):
        return cases
    lost, won = (sum(side) for side in zip(*(table[rows - 1] for table in tables), strict=True))
    if worse_than_base(lost, won, WHOLE_SUITE) < -log(shards[0].error_budget * SUITE_SHARE / 2):
        return cases
    flaky = [
        case
        for case in cases
        if case.status in ("flaky", "known", "undecided") and case.base_trials and case.trials
    ]
    falls = {case.id: case.base_passed / case.base_trials - case.passed / case.trials for case in flaky}
    least = min(max(falls.values()), 0.51)
    fell = {
        "status": "regressed",
        "why": f"the suite fell as a whole: the head lost {lost} pairs and won {won}",
    }
    return [case.model_copy(update=fell) if falls.get(case.id, -1) >= least else case for case in cases]


def _suite(results: list[Result]) -> Suite | None:
    suites = [(result.suite, len(result.cases)) for result in results if result.suite]
    if not suites:
        return None

    def shift(name: str) -> Shift | None:
        known = [(found, suite.pairs) for suite, _ in suites if (found := getattr(suite, name))]
        if not known:
            return None
        return Shift(base=_mean([(s.base, n) for s, n in known]), head=_mean([(s.head, n) for s, n in known]))

    first, in_calls = suites[0][0], [suite.blind_above_in_calls for suite, _ in suites]
    return Suite(
        runs=first.runs,
        pass_hat_k=[
            _mean([(suite.pass_hat_k[k], n) for suite, n in suites]) for k in range(len(first.pass_hat_k))
        ],
        pairs=sum(suite.pairs for suite, _ in suites),
        blind_above=min(
            (suite.blind_above for suite, _ in suites if suite.blind_above is not None), default=None
        ),
        blind_above_in_calls=None if None in in_calls else min(rate or 0 for rate in in_calls),
        **{name: shift(name) for name in ("pass_rate", "tokens", "dollars", "steps", "seconds")},
    )


def _mean(weighted: list[tuple[float, int]]) -> float:
    return round(sum(value * weight for value, weight in weighted) / sum(weight for _, weight in weighted), 8)


def _cost(costs: list[Cost]) -> Cost:
    totals = {name: sum(getattr(cost, name) for cost in costs) for name in Cost.model_fields}
    return Cost(**{**totals, "seconds": max(cost.seconds for cost in costs)})
