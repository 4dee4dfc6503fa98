"""`gate score` on a log of traces: prints their scores, and gives the exit code."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from gate.console import secrets
from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.production.page import scored
from gate.production.scan import scan
from gate.production.triage import Grouping


def score_log(sources: Sequence[Path], checks: Sequence[str], as_json: bool, settings: Settings) -> int:
    grouping, outcomes = Grouping(), Counter[str]()
    for seen in scan(sources, checks, settings, by_dataset=not checks):
        checked = bool(seen.case.all_checks)
        outcomes[seen.trial.outcome if checked else "unchecked"] += 1
        if checked:
            grouping.add(seen, seen.trial.problem)
        if checked and as_json:
            scores = [
                secrets().masked(score).model_dump(exclude_defaults=True) for score in seen.trial.scores
            ]
            print(json.dumps({"id": seen.trace.id, "outcome": seen.trial.outcome, "scores": scores}))
    if outcomes.keys() <= {"unchecked"}:
        raise BadInput(
            "No trace has the id or the input of a case. Give checks for every trace with --check."
        )
    click.echo(scored(outcomes, grouping.finish()[0]), err=as_json)
    return 1 if outcomes["fail"] else 3 if outcomes["unscored"] else 0
