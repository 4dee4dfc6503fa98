"""`gate score`: prints the scores of a trace log or a stored run, and gives the exit code."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from gate.errors import BadInput
from gate.pipeline.console import secrets
from gate.pipeline.rescore import describe, rescore
from gate.pipeline.scan import Seen, is_run
from gate.pipeline.triage import score_log
from gate.report.clusters import scored
from gate.store.runs import TRIALS


def score(sources: Sequence[Path], checks: Sequence[str], as_json: bool, given: Mapping[str, Any]) -> int:
    if any(map(is_run, sources)):
        if len(sources) > 1 or checks or as_json:
            raise BadInput(
                f"A stored run is scored alone, by the dataset. For --check or --json, name its {TRIALS}."
            )
        rescored = rescore(sources[0], given)
        click.echo(describe(rescored))
        return rescored.result.exit_code
    outcomes, triage = score_log(sources, checks, given, _print if as_json else lambda _: None)
    click.echo(scored(outcomes, triage), err=as_json)
    return 1 if outcomes["fail"] else 3 if outcomes["unscored"] else 0


def _print(seen: Seen) -> None:
    scores = [secrets().masked(score).model_dump(exclude_defaults=True) for score in seen.trial.scores]
    print(json.dumps({"id": seen.trace.id, "outcome": seen.trial.outcome, "scores": scores}))
