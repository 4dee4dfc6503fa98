"""`gate score`: today's checks over a stored run's traces, with no agent and no model."""

import asyncio
from collections import defaultdict
from contextlib import aclosing, closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gate.checks.findings import Score
from gate.dataset.cases import Case
from gate.dataset.file import check_selection, load_dataset
from gate.dataset.labels import load_labels
from gate.dataset.settings import Settings
from gate.report.rescored import Row
from gate.scoring.bans import KnownTools, dead_bans
from gate.scoring.code import CodeChecks
from gate.scoring.early import was_stopped_too_soon
from gate.scoring.labels import Labels
from gate.scoring.scorer import Scorer, with_rulings
from gate.scoring.stored import StoredRun
from gate.verdict.decide import Decision, decide
from gate.verdict.doubts import path_odds
from gate.verdict.ledger import Ledger
from gate.verdict.results import RED, CaseResult, Result, verdict_of
from gate.verdict.trials import Request, Trial
from gate.verdict.weakening import Policy, Terms, policy_in_force

# The fields of a case that the agent never sees. A trace stands for any case that differs only in these.
_UNSEEN: dict[str, Any] = {
    **dict.fromkeys(("id", "checks", "tags", "description", "min_pass_rate", "supersedes", "origin"), True),
    "turns": {"__all__": {"checks"}},
}


def rescore(folder: Path, settings: Settings) -> tuple[Result, dict[str, Row]]:
    dataset = load_dataset(settings.dataset)
    check_selection(dataset.cases(), settings.case, settings.tag)
    policy = policy_in_force(
        None, Terms(settings, dataset, load_labels(settings.labels)), "all", datetime.now(UTC).date()
    )
    tools = {"head": KnownTools(), "base": KnownTools()}
    with closing(StoredRun(folder)) as stored:
        sources = _sources(policy.cases, stored)
        runs = stored.result.suite.runs if stored.result.suite else settings.runs
        ledger = Ledger(policy.rules, runs, settings.error_budget, stored.result.base is not None)
        rows = asyncio.run(_score(stored, sources, policy, ledger, tools))
    earlier = {case.id: case for case in stored.result.cases}
    cases = []
    dead = dead_bans(policy.cases, tools["head"], tools["base"])
    for id, decision in decide(ledger, dead).items():
        row = rows[id]
        if id not in sources:
            decision = Decision("undecided", "the run has no trial with this input")
        elif decision.status == "undecided" and "unscored" not in row.now and id not in dead:
            # The run settled this with what it alone knew, such as that the base made the same calls.
            was = earlier[sources[id]]
            same = not row.changed and was.status not in RED
            decision = (
                Decision(was.status, was.why) if same else Decision("undecided", "too few trials to tell")
            )
        passed = row.now.count("pass")
        cases.append(CaseResult(id=id, passed=passed, trials=len(row.now), **decision._asdict()))
    return Result(verdict=verdict_of(cases, False, None), cases=cases), rows


def _sources(cases: dict[str, Case], stored: StoredRun) -> dict[str, str]:
    """For each case, the stored case whose traces answer it: itself, or one that asked the same."""
    ran = {case.id for case in stored.result.cases}
    alike: dict[str, dict[str, None]] = defaultdict(dict)
    for case in stored.dataset.every_case().values():
        if case.id in ran:
            alike[case.model_dump_json(exclude=_UNSEEN)][case.id] = None
    sources = {}
    for id, case in cases.items():
        if ids := alike.get(case.model_dump_json(exclude=_UNSEEN)):
            sources[id] = next((own for own in (id, case.supersedes) if own and own in ids), next(iter(ids)))
    return sources


def _kept_rulings(case: Case, was: Case, old: Trial) -> list[Score]:
    """No model runs here, so only rulings on the very same checks can stand in."""
    rulings = [score for score in old.scores if score.rubric]
    reason = "the run has no ruling on this check; `gate run` asks the judge"
    if rulings and case.judged == was.judged:
        return rulings
    return [Score(scorer="judge", outcome="unscored", category="not_judged", reason=reason)]


def _as_far_as_known(request: Request, case: Case, was: Case, old: Trial, new: Trial) -> Trial:
    """A stored trace has neither the secrets that were masked in it, nor the files that its trial wrote."""
    if old.masked and case.all_checks == was.all_checks:
        return Trial.of(request, old.trace, old.scores)
    before, now = (
        [score.outcome for score in each.scores if score.scorer == "python"] for each in (old, new)
    )
    if not (old.masked or (old.trace.wrote and now and now != before)):
        return new
    reason = f"the stored run lacks {'a masked secret' if old.masked else 'the files that the trial wrote'}"
    unknown = Score(scorer="agent", outcome="unscored", category="not_observed", reason=reason)
    return Trial.of(request, old.trace, [unknown])


async def _score(
    stored: StoredRun, sources: dict[str, str], policy: Policy, ledger: Ledger, tools: dict[str, KnownTools]
) -> dict[str, Row]:
    rows = {id: Row() for id in policy.cases}
    answers: dict[str, list[Case]] = defaultdict(list)
    for id, source in sources.items():
        answers[source].append(policy.cases[id])
    scorer = Scorer(CodeChecks(policy.settings.python), Labels(policy.labels))
    cases = stored.dataset.every_case()
    async with aclosing(scorer.code):
        await scorer.code.verify(policy.cases.values())
        for _, old in stored.log:
            for case in answers.get(old.case, []):
                request = Request(case.id, old.side, old.trial, if_free=old.side == "base")
                new, waits = await scorer.before_judge(request, case, old.trace)
                if waits:
                    new = with_rulings(request, new, _kept_rulings(case, cases[old.case], old))
                new = _as_far_as_known(request, case, cases[old.case], old, new)
                if was_stopped_too_soon(new, scorer.labels):
                    continue
                tools[old.side].add(case.id, old.trace)
                ledger.record(request, new.outcome, new.critical, odds=path_odds(old.trace.choices))
                if old.side == "head":
                    rows[case.id].add(old, new)
    # The base has no more trials to give.
    for id, table in ledger.tables.items():
        ledger.record(Request(id, "base", max(table.base, default=0) + 1), None)
    return rows
