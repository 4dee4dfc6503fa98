"""`gate score`: today's checks over a stored run's traces, with no agent and no model."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from contextlib import aclosing, closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gate.pipeline.grading import Grader
from gate.pipeline.marking import Marker, with_rulings
from gate.records.cases import Case
from gate.records.results import RED, CaseResult, Result, verdict_of
from gate.records.trials import Request, Score, Trial
from gate.report.rescored import Row
from gate.scoring.labels import Labels
from gate.store.config import load_settings
from gate.store.dataset import check_selection, load_dataset
from gate.store.labels import load_labels
from gate.store.runs import StoredRun
from gate.verdict.decide import Decision, decide
from gate.verdict.ledger import Ledger
from gate.verdict.weakening import InForce, Terms, in_force

# The fields of a case that the agent never sees. A trace stands for any case that differs only in these.
_UNSEEN: dict[str, Any] = {
    **dict.fromkeys(("id", "checks", "tags", "description", "min_pass_rate", "supersedes", "origin"), True),
    "turns": {"__all__": {"checks"}},
}


def rescore(folder: Path, given: Mapping[str, Any]) -> tuple[Result, dict[str, Row]]:
    settings = load_settings(given)
    dataset = load_dataset(settings.dataset)
    check_selection(dataset.cases(), settings.case, settings.tag)
    terms = in_force(
        None, Terms(settings, dataset, load_labels(settings.labels)), True, datetime.now(UTC).date()
    )
    grader = Grader(python=settings.python)
    grader.verify(terms.cases.values())
    with closing(StoredRun(folder)) as stored:
        sources = _sources(terms.cases, stored)
        runs = stored.result.suite.runs if stored.result.suite else settings.runs
        ledger = Ledger(terms.rules, runs, settings.error_budget, stored.result.base is not None)
        rows = asyncio.run(_grade(stored, sources, terms, grader, ledger))
    earlier = {case.id: case for case in stored.result.cases}
    cases = []
    for id, decision in decide(ledger).items():
        row = rows[id]
        if id not in sources:
            decision = Decision("undecided", "the run has no trial with this input")
        elif decision.status == "undecided" and "unscored" not in row.now:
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
    return (
        rulings
        if rulings and case.judged == was.judged
        else [Score(scorer="judge", outcome="unscored", category="not_judged", reason=reason)]
    )


async def _grade(
    stored: StoredRun, sources: dict[str, str], terms: InForce, grader: Grader, ledger: Ledger
) -> dict[str, Row]:
    rows = {id: Row() for id in terms.cases}
    answers: dict[str, list[Case]] = defaultdict(list)
    for id, source in sources.items():
        answers[source].append(terms.cases[id])
    marker = Marker(grader, Labels(terms.labels))
    cases = stored.dataset.every_case()
    async with aclosing(grader):
        for _, old in stored.log:
            for case in answers.get(old.case, []):
                request = Request(case.id, old.side, old.trial, if_free=old.side == "base")
                new, waits = await marker.first(request, case, old.trace)
                if waits:
                    new = with_rulings(request, new, _kept_rulings(case, cases[old.case], old))
                ledger.record(request, new.outcome, new.critical)
                if old.side == "head":
                    rows[case.id].add(old, new)
    # The base has no more trials to give.
    for id, table in ledger.tables.items():
        ledger.record(Request(id, "base", max(table.base, default=0) + 1), None)
    return rows
