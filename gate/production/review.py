"""`gate review`: a person reads a few runs cold, and their verdicts become labels."""

from collections.abc import Sequence
from datetime import UTC, datetime
from getpass import getuser
from pathlib import Path
from typing import Any

import click

from gate.checks.kinds.judge import Judge
from gate.console import secrets
from gate.dataset.labels import Exhibit, Label, Mark, RubricLabel, append_label, load_labels
from gate.dataset.settings import Settings
from gate.production.sample import Picker, doubt
from gate.production.scan import ScoredTrace, is_run, scan
from gate.production.scrub import Scrubber
from gate.report.terminal import timeline
from gate.scoring.code import tasks_for
from gate.scoring.judge.exhibit import exhibit
from gate.scoring.labels import Labels
from gate.scoring.stored import read_result
from gate.store.git import ask_git
from gate.text import clip, count, plain

_KEYS: dict[str, Mark] = {"p": "pass", "f": "fail"}


def review(
    sources: Sequence[Path], checks: Sequence[str], most: int, author: str | None, settings: Settings
) -> None:
    known = Labels(load_labels(settings.labels))
    sources = sources or [settings.out]
    results = [read_result(source) for source in sources if is_run(source) or not source.exists()]
    mixed = {case.id for result in results for case in result.cases if 0 < case.passed < case.trials}
    cuts = {judge.rubric: judge.threshold or 0.5 for result in results for judge in result.judges}
    picker: Picker[ScoredTrace] = Picker(most)
    for seen in scan(sources, checks, settings):
        trace = seen.trace
        if not (known.find(seen.named, trace) or (trace.error and trace.error.blameless)):
            picker.offer(seen, (trace.digest, seen.named), doubt(seen.trial, seen.named in mixed, cuts))
    picked = picker.picked()
    author, saved, hints = author or ask_git(Path(), "config", "user.name") or getuser(), 0, []
    for number, (item, sampled) in enumerate(picked, 1):
        click.secho(plain(f"\n[{number}/{len(picked)}] {item.named or item.trace.id or ''}"), bold=True)
        click.echo("\n".join(timeline(secrets().masked(item.trace))))
        key = click.prompt(
            "Did the agent do right? [p]ass, [f]ail, [s]kip, [q]uit",
            type=click.Choice("pfsq", False),
            show_choices=False,
        )
        if key == "q":
            break
        if key in _KEYS:
            label = _label(item, _KEYS[key], author, sampled)
            append_label(settings.labels, secrets().masked(label))
            saved += 1
            hints += _reveal(item, label)
    if hints:
        heading = "\nWhere you and the machine differ, which may show what to reword:"
        click.echo(plain("\n  - ".join([heading, *hints])))
    click.echo(
        f"\n{count(saved, 'label')} added to {settings.labels}." if picked else "Nothing is left to review."
    )


def _label(item: ScoredTrace, verdict: Mark, author: str, sampled: bool) -> Label:
    rubrics = []
    for task in tasks_for(item.case, item.trace) if not item.trace.error else []:
        if isinstance(check := task.check, Judge):
            # A run can be wrong in a way that the rubric is not about.
            meets = verdict == "pass" or click.confirm(
                plain(f"Does it still meet this? {check.text}"), default=None
            )
            shown = exhibit(check, item.case, item.trace, task.turn)
            if not item.is_replayed and shown.media:
                # A user's images cannot be scrubbed, and a judge cannot be measured without them.
                continue
            shown = Exhibit(**_scrubbed(shown.model_dump(), item))
            rubrics.append(RubricLabel(rubric=check.key, verdict="pass" if meets else "fail", exhibit=shown))
    reason = ""
    while not reason:
        reason = click.prompt("Why", default="It is right." if verdict == "pass" else None).strip()
    return Label(
        trace=item.trace.digest,
        case=item.named,
        verdict=verdict,
        author=author,
        reason=_scrubbed(reason, item),
        at=datetime.now(UTC).replace(microsecond=0),
        machine=item.trial.outcome if item.trial.scores else None,
        sampled="random" if sampled else "chosen",
        rubrics=rubrics,
    )


def _scrubbed(value: Any, item: ScoredTrace) -> Any:
    """Labels go into git. A trace from production is a real user's, also where it matches a case."""
    if item.is_replayed:
        return value
    trace = item.trace
    calls = [[call.args, call.result] for call in trace.tool_calls]
    return Scrubber([{"user_id": trace.user}, value, trace.asked, trace.answer, calls]).scrub(value)


def _reveal(item: ScoredTrace, label: Label) -> list[str]:
    """Shows the machine's verdict, now that it cannot sway the person's. Gives a hint where they differ."""
    if not (trial := item.trial).scores:
        return []
    reasoning = next((score.reasoning for score in trial.scores if score.reasoning), None)
    said = trial.problem.reason if trial.problem else reasoning
    machine = f"{trial.outcome}" + (f" ({clip(said)})" if said else "")
    click.echo(plain(f"The machine said: {machine}"))
    differs = trial.outcome not in (label.verdict, "unscored")
    return [
        f"{item.named or item.trace.id}: you said {label.verdict} ({label.reason}); it said {machine}"
    ] * differs
