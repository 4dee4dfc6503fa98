"""Turns a finished run's trials into the parts of its result."""

import shlex
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from gate.checks.findings import Outcome
from gate.dataset.tools import public
from gate.ollama.address import without_logins
from gate.run.plan import Plan
from gate.run.tally import MOST_CALLS, Kept, Tally
from gate.text import call_text
from gate.verdict.changes import changes
from gate.verdict.decide import decide
from gate.verdict.doubts import DOUBTFUL, weakest
from gate.verdict.ledger import Ledger
from gate.verdict.moves import moved, usage
from gate.verdict.rates import interval, observed, pass_hat
from gate.verdict.results import RED, CaseResult, Doubt, Example, Shift, Suite
from gate.verdict.sensitivity import blind_above
from gate.verdict.trials import Trial

# The flags that a trial depends on. The rest are about the machine, or the verdict.
_SHAPING = (
    "dataset",
    "agent",
    "agent_cmd",
    "agent_url",
    "proxy_port",
    "conversation",
    "model",
    "hosted",
    "openai_url",
    "judge_model",
    "judge_url",
    "user_model",
    "timeout",
    "varies",
)
_MOST_K = 10


def case_results(plan: Plan, ledger: Ledger, tally: Tally, untested: Mapping[str, str]) -> list[CaseResult]:
    results, lines, given = [], plan.head.dataset.lines(), plan.settings.flags
    for id, (status, why) in decide(ledger, untested).items():
        table = ledger.tables[id]
        passed, trials = _observed(table.head, tally.kept[id, "head"])
        base_passed, base_trials = _observed(table.base, tally.kept[id, "base"])
        if status in RED and trials < len(table.head) and not table.critical:
            why = "its runs cannot differ, and it fails" + " where the base passes" * (status == "regressed")
        base, head = (_screened(tally.kept[id, side], ledger.runs) for side in ("base", "head"))
        results.append(
            CaseResult(
                id=id,
                status=status,
                passed=passed,
                trials=trials,
                interval=interval(passed, trials),
                base_passed=base_passed,
                base_trials=base_trials,
                base_interval=interval(base_passed, base_trials),
                failures=tally.failures.get(id, {}),
                why=why,
                doubt=_doubt(tally, id),
                usage=usage(head),
                base_usage=usage(base),
                moved=moved(base, head) if all(map(_passed, [*base, *head])) else [],
                line=lines.get(id),
                awaits_approval=status in RED and id in plan.amended and not ledger.rules[id].waived,
                example=_example(
                    tally, id, "unscored" if status == "undecided" else "fail", status in RED, given
                ),
            )
        )
    return results


def _doubt(tally: Tally, case: str) -> Doubt | None:
    """From the likeliest run that passed, on each side."""
    head, base = (
        max(
            (each for each in tally.kept[case, side].values() if each.outcome == "pass" and each.odds),
            key=lambda each: each.odds or 0,
            default=None,
        )
        for side in ("head", "base")
    )
    if not (head and head.odds and head.odds <= DOUBTFUL):
        return None
    return weakest(*((kept and tally.read(kept).trace.choices) or [] for kept in (head, base)))


def _observed(outcomes: Mapping[int, bool], kept: Mapping[int, Kept]) -> tuple[int, int]:
    return observed([(passed, kept[trial].same_as) for trial, passed in outcomes.items()])


def _screened(kept: Mapping[int, Kept], runs: int) -> list[Kept]:
    return [each for trial, each in sorted(kept.items()) if trial <= runs and each.outcome != "unscored"]


def suite_figures(ledger: Ledger, tally: Tally) -> Suite | None:
    """From each case's first trials only. The extra ones go to suspects, and would drag these down."""
    first = range(1, ledger.runs + 1)
    screened = [table for case, table in ledger.tables.items() if case not in ledger.unscreened]
    if not screened:
        return None
    counts = [(sum(table.head[trial] for trial in first), ledger.runs) for table in screened]
    sides = [(tally.kept[case, "head"], tally.kept[case, "base"]) for case in ledger.poolable()]
    pairs = [(base[t], head[t]) for head, base in sides for t in first if t in head and t in base]
    if len(pairs) < len(sides) * ledger.runs:
        pairs = [pair for pair in pairs if not pair[0].chosen]
    pairs = [pair for pair in pairs if "unscored" not in (pair[0].outcome, pair[1].outcome)]
    return Suite(
        runs=ledger.runs,
        pass_hat_k=[round(pass_hat(counts, k), 4) for k in first[:_MOST_K]],
        pairs=len(pairs),
        pass_rate=mean_shift([(base.outcome == "pass", head.outcome == "pass") for base, head in pairs]),
        tokens=mean_shift([(base.tokens, head.tokens) for base, head in pairs]),
        dollars=mean_shift([(base.dollars, head.dollars) for base, head in pairs]),
        steps=mean_shift([(base.steps, head.steps) for base, head in pairs]),
        seconds=mean_shift([(base.seconds, head.seconds) for base, head in pairs]),
        blind_above=blind_above(ledger),
        blind_above_in_calls=blind_above(ledger, in_call=True),
    )


def mean_shift(pairs: list[tuple[float | None, float | None]]) -> Shift | None:
    known = [(base, head) for base, head in pairs if base is not None and head is not None]
    if not known:
        return None
    base, head = (round(fmean(side), 8) for side in zip(*known, strict=True))
    return Shift(base=base, head=head)


def _example(
    tally: Tally, case: str, outcome: Outcome, explain: bool, given: Mapping[str, Any]
) -> Example | None:
    head, base = tally.kept[case, "head"], tally.kept[case, "base"]
    failed = [n for n in head if head[n].outcome == "fail"]
    numbers = [n for n in head if head[n].outcome == outcome] or failed
    if not numbers:
        return None
    # Best is a trial that the base passed with the same seeds.
    number = min(numbers, key=lambda n: (not head[n].critical, not _passed(base.get(n)), n not in base, n))
    trial = tally.read(head[number])
    problem = trial.problem
    assert problem is not None
    others = [base.get(number), *(side[n] for side in (base, head) for n in sorted(side))]
    good = next((kept for kept in others if _passed(kept)), None) if explain else None
    return Example(
        trial=number,
        category=problem.category or "",
        reason=problem.reason or "",
        root=problem.root,
        path=_path(trial),
        passing_path=_path(tally.read(good)) if good else None,
        changes=changes(tally.read(base[number]).trace, trial.trace) if explain and number in base else None,
        replay=f"{replay_command(given)} {shlex.join(['--case', case, '--trial', str(number)])}",
    )


def _passed(kept: Kept | None) -> bool:
    return kept is not None and kept.outcome == "pass"


def _path(trial: Trial) -> list[str]:
    return [call_text(call.name, call.args) for call in trial.trace.tool_calls[:MOST_CALLS]]


def replay_command(given: Mapping[str, Any]) -> str:
    words = ["gate", "run"]
    for key in (key for key in _SHAPING if key in given):
        for value in given[key] if isinstance(given[key], tuple) else [given[key]]:
            words += [
                "--" + key.replace("_", "-"),
                public(without_logins(value)) if key.endswith("_url") else value,
            ]
    return shlex.join(words)
