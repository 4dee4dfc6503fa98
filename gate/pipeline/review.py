"""`gate review`: a person reads a few runs cold, and their verdicts become labels."""

import random
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from getpass import getuser
from heapq import heappush, heappushpop
from pathlib import Path
from typing import Any

import click

from gate.pipeline.console import secrets
from gate.records.cases import Case
from gate.records.checks.judge import Judge
from gate.records.judging import Label, Mark, RubricLabel
from gate.records.text import clip, count
from gate.records.traces import Trace
from gate.records.trials import Trial
from gate.report.terminal import plain, timeline
from gate.scoring.judge.exhibit import exhibit
from gate.scoring.labels import Labels
from gate.scoring.score import plan
from gate.store.config import load_settings
from gate.store.labels import append_label, load_labels
from gate.store.runs import StoredRun

_KEYS: dict[str, Mark] = {"p": "pass", "f": "fail"}


@dataclass(frozen=True)
class Item:
    trace: Trace
    # From 0, where the machine is sure, to 1.
    doubt: float
    case: Case | None = None
    trial: Trial | None = None

    @property
    def id(self) -> str | None:
        return self.case.id if self.case else None


def review(sources: Sequence[Path], most: int, author: str | None, given: Mapping[str, Any]) -> None:
    settings = load_settings(given)
    known = Labels(load_labels(settings.labels))
    items = (item for source in sources or [settings.out] for item in _items(source))
    picked = _pick((item for item in items if not known.find(item.id, item.trace)), most)
    author, saved, hints = author or _author(), 0, []
    for number, (item, sampled) in enumerate(picked, 1):
        click.secho(plain(f"\n[{number}/{len(picked)}] {item.id or ''}"), bold=True)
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
        click.echo(
            plain(
                "\n  - ".join(["\nWhere you and the machine differ, which may show what to reword:", *hints])
            )
        )
    click.echo(
        f"\n{count(saved, 'label')} added to {settings.labels}." if picked else "Nothing is left to review."
    )


def _items(source: Path) -> Iterator[Item]:
    with closing(StoredRun(source)) as run:
        cases = run.dataset.every_case()
        mixed = {case.id for case in run.result.cases if 0 < case.passed < case.trials}
        cuts = {judge.rubric: judge.threshold or 0.5 for judge in run.result.judges}
        for _, trial in run.log:
            if trial.side == "head" and not (trial.trace.error and trial.trace.error.blameless):
                yield Item(trial.trace, _doubt(trial, trial.case in mixed, cuts), cases[trial.case], trial)


def _doubt(trial: Trial, mixed: bool, cuts: dict[str, float]) -> float:
    if trial.outcome == "unscored":
        return 1
    judged = [score for score in trial.scores if score.scorer == "judge"]
    near = [
        1 - 2 * abs(s.probability - cuts.get(s.rubric or "", 0.5))
        for s in judged
        if s.probability is not None
    ]
    return max(
        [0.6 * any(s.outcome == "fail" for s in judged), 0.5 * (mixed and trial.outcome == "fail"), *near]
    )


def _pick(items: Iterable[Item], most: int) -> list[tuple[Item, bool]]:
    """Half at random and half the most doubtful, shuffled so that neither gives itself away. One pass."""
    seen: set[tuple[str, str | None]] = set()
    heaps: tuple[list[tuple[float, int, Item]], ...] = ([], [])
    for at, item in enumerate(items):
        if (key := (item.trace.digest, item.id)) not in seen:
            seen.add(key)
            for heap, rank in zip(heaps, (random.random(), item.doubt), strict=True):
                (heappush if len(heap) < most else heappushpop)(heap, (rank, at, item))
    drawn, doubtful = (sorted(heap, reverse=True) for heap in heaps)
    picked = {at: (item, True) for _, at, item in drawn[: (most + 1) // 2]}
    for entries, sampled in (([entry for entry in doubtful if entry[0] > 0], False), (drawn, True)):
        for _, at, item in entries:
            if len(picked) < most:
                picked.setdefault(at, (item, sampled))
    return random.sample(list(picked.values()), len(picked))


def _label(item: Item, verdict: Mark, author: str, sampled: bool) -> Label:
    rubrics = []
    for task in plan(item.case, item.trace) if item.case and not item.trace.error else []:
        if item.case and isinstance(check := task.check, Judge):
            # A run can be wrong in a way that the rubric is not about.
            meets = verdict == "pass" or click.confirm(
                plain(f"Does it still meet this? {check.text}"), default=None
            )
            shown = exhibit(check, item.case, item.trace, task.turn)
            rubrics.append(RubricLabel(rubric=check.key, verdict="pass" if meets else "fail", exhibit=shown))
    reason = ""
    while not reason:
        reason = click.prompt("Why", default="It is right." if verdict == "pass" else None).strip()
    return Label(
        trace=item.trace.digest,
        case=item.id,
        verdict=verdict,
        author=author,
        reason=reason,
        at=datetime.now(UTC).replace(microsecond=0),
        machine=item.trial and item.trial.outcome,
        sampled="random" if sampled else "chosen",
        rubrics=rubrics,
    )


def _reveal(item: Item, label: Label) -> list[str]:
    """Shows the machine's verdict, now that it cannot sway the person's. Gives a hint where they differ."""
    if (trial := item.trial) is None:
        return []
    said = (
        trial.problem.reason
        if trial.problem
        else next((s.reasoning for s in trial.scores if s.reasoning), None)
    )
    machine = f"{trial.outcome}" + (f" ({clip(said)})" if said else "")
    click.echo(plain(f"The machine said: {machine}"))
    differs = trial.outcome not in (label.verdict, "unscored")
    return [f"{trial.case}: you said {label.verdict} ({label.reason}); it said {machine}"] * differs


def _author() -> str:
    with suppress(FileNotFoundError):
        if name := subprocess.run(
            ["git", "config", "user.name"], capture_output=True, text=True
        ).stdout.strip():
            return name
    return getuser()
