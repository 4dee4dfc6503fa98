"""`gate import`: other tools' tests become cases, and whatever does not is listed."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from gate.console import say
from gate.dataset.cases import Case
from gate.dataset.file import append_cases, existing_dataset, new_lines
from gate.dataset.importing.conversion import Choices, Files, Note
from gate.dataset.importing.convert import convert
from gate.errors import BadInput
from gate.text import clip, count

_HEADINGS = {"skipped": "Not imported", "dropped": "Not carried over", "changed": "Changed"}


def import_files(sources: Sequence[Path], choices: Choices, dry_run: bool, path: Path) -> None:
    dataset = existing_dataset(path)
    cases: list[Case] = []
    for source in sources:
        name = os.path.relpath(source) if source.is_relative_to(Path.cwd()) else str(source)
        try:
            conversion = convert(name, Files(source), choices)
        except BadInput as error:
            say(str(error))
            continue
        say(f"{name}: {len(conversion.cases):,} of {count(conversion.tests, 'test')} converted")
        for line in _grouped(conversion.notes):
            say(line)
        cases += conversion.cases
    if not cases:
        raise BadInput("Nothing could be imported. Mend what is listed above.")
    # Without `revive`, or a second import would bring back what was retired since the first.
    if dry_run:
        lines = list(new_lines(dataset, cases, revive=False))
        click.echo("".join(f"{line}\n" for line in lines), nl=False)
        new = list(map(Case.model_validate_json, lines))
    else:
        new = append_cases(path, cases, revive=False)
    twins = f", leaving out {count(len(cases) - len(new), 'duplicate')}" if len(new) < len(cases) else ""
    say(f"{'Would add' if dry_run else 'Added'} {count(len(new), 'case')} to {path}{twins}.")
    if judged := sum(bool(case.judged) for case in new):
        say(f"Judge checks are in {count(judged, 'case')}: run with --judge-model.")


def _grouped(notes: list[Note]) -> Iterator[str]:
    groups: dict[tuple[str, str, str], list[str]] = {}
    for note in dict.fromkeys(notes):
        groups.setdefault((note.kind, note.file, note.reason), []).append(note.place)
    for kind, heading in _HEADINGS.items():
        for (its_kind, file, reason), places in groups.items():
            if its_kind == kind:
                yield f"  {heading}: {clip(reason, 300)} ({file}{_ranges(places)})"


def _ranges(places: list[str]) -> str:
    """Names every place, briefly: ", lines 2-101, 107"."""
    numbers = sorted(int(place.split()[1]) for place in places if place)
    if not numbers:
        return ""
    spans: list[list[int]] = []
    for number in numbers:
        if spans and number == spans[-1][1] + 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    noun = places[0].split()[0] + "s" * (len(numbers) > 1)
    return f", {noun} " + ", ".join(str(low) if low == high else f"{low}-{high}" for low, high in spans)
