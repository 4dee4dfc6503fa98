"""`gate import`: other tools' tests become cases, and whatever does not is listed."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from gate.errors import BadInput
from gate.importers.datasets.convert import convert
from gate.importers.datasets.harvest import Choices, Note, Unfit
from gate.pipeline.console import say
from gate.records.cases import Case
from gate.records.text import clip, count, quote
from gate.store.config import load_settings
from gate.store.dataset import append_cases, existing_dataset, new_lines
from gate.store.files import read_text

_HEADINGS = {"skipped": "Not imported", "dropped": "Not carried over", "changed": "Changed"}


class Disk:
    """A reference may not lead out of the project, since what it names ends up in a committed file."""

    def __init__(self, source: Path) -> None:
        self._roots = (Path.cwd().resolve(), source.parent.resolve())

    def near(self, file: str, pattern: str) -> list[str]:
        folder = Path(file).parent
        try:
            # First, or a pattern could search the whole disk.
            self._confine(folder / pattern)
            names = sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
            paths = [self._confine(folder / name) for name in names if (folder / name).is_file()]
        except (OSError, ValueError, RuntimeError):
            raise Unfit(f"{quote(pattern)} cannot be the name of a file") from None
        return [os.path.normpath(path) for path in paths]

    def _confine(self, path: Path) -> Path:
        if not any(path.resolve().is_relative_to(root) for root in self._roots):
            raise Unfit(f"{path} is outside the project; run the import from a folder that holds it")
        return path

    def read(self, file: str) -> str:
        return read_text(Path(file))


def import_files(sources: Sequence[Path], choices: Choices, dry_run: bool, given: Mapping[str, Any]) -> None:
    path = load_settings(given).dataset
    dataset = existing_dataset(path)
    cases: list[Case] = []
    for source in sources:
        name = os.path.relpath(source) if source.is_relative_to(Path.cwd()) else str(source)
        try:
            harvest = convert(name, Disk(source), choices)
        except BadInput as error:
            say(str(error))
            continue
        say(f"{name}: {len(harvest.cases):,} of {count(harvest.tests, 'test')} converted")
        for line in _grouped(harvest.notes):
            say(line)
        cases += harvest.cases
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
