"""`gate score`: prints the scores of a trace log or a stored run, and gives the exit code."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from gate.errors import BadInput
from gate.pipeline.console import secrets
from gate.pipeline.rescore import rescore
from gate.pipeline.scan import Expectations, Seen, is_run, read_checks, scan
from gate.pipeline.triage import Grouping
from gate.report.clusters import scored
from gate.report.rescored import rescored
from gate.store.config import load_settings
from gate.store.runs import TRIALS


def score(sources: Sequence[Path], checks: Sequence[str], as_json: bool, given: Mapping[str, Any]) -> int:
    if not any(map(is_run, sources)):
        return _score_log(sources, checks, as_json, given)
    if len(sources) > 1 or checks or as_json:
        raise BadInput(
            f"A stored run is scored alone, by the dataset. For --check or --json, name its {TRIALS}."
        )
    result, rows = rescore(sources[0], given)
    click.echo(rescored(result, rows))
    return result.exit_code


def _score_log(
    sources: Sequence[Path], checks: Sequence[str], as_json: bool, given: Mapping[str, Any]
) -> int:
    settings = load_settings(given)
    expected = Expectations(settings, read_checks(checks), "dataset" in given or not checks)
    grouping, outcomes = Grouping(), Counter[str]()

    def visit(seen: Seen) -> None:
        checked = bool(seen.case.all_checks)
        outcomes[seen.trial.outcome if checked else "unchecked"] += 1
        if checked:
            grouping.add(seen, seen.trial.problem)
        if checked and as_json:
            _print(seen)

    scan(sources, settings, expected, visit)
    if outcomes.keys() <= {"unchecked"}:
        raise BadInput(
            "No trace has the id or the input of a case. Give checks for every trace with --check."
        )
    click.echo(scored(outcomes, grouping.finish()[0]), err=as_json)
    return 1 if outcomes["fail"] else 3 if outcomes["unscored"] else 0


def _print(seen: Seen) -> None:
    scores = [secrets().masked(score).model_dump(exclude_defaults=True) for score in seen.trial.scores]
    print(json.dumps({"id": seen.trace.id, "outcome": seen.trial.outcome, "scores": scores}))
