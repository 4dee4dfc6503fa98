"""`gate import`: other tools' tests become cases, and whatever does not is listed."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from gate.console import say
from gate.dataset.cases import Case
from gate.dataset.file import append_cases, existing_dataset, new_lines
from gate.dataset.importing import adk, deepeval, plain, promptfoo, scenarios
from gate.dataset.importing.conversion import (
    Choices,
    Conversion,
    Files,
    Note,
    TooMuch,
    Unfit,
    listed,
    record,
    spelt,
)
from gate.dataset.importing.documents import document, is_json
from gate.dataset.importing.tables import Table, read_source, table
from gate.errors import BadInput
from gate.text import clip, count

_YAML = re.compile(
    r"^(- +)?(tests|prompts|providers|defaultTest|vars|assert|description):(\s|$)", re.MULTILINE
)
_HEADINGS = {"skipped": "Not imported", "dropped": "Not carried over", "changed": "Changed"}


def convert(file: str, files: Files, choices: Choices) -> Conversion:
    """Raises BadInput if the file as a whole cannot be read."""
    text, name, conversion = read_source(file), file.lower(), Conversion()
    if not text.strip():
        raise BadInput(f"{file} is empty.")
    structured = is_json(text) or name.endswith((".yaml", ".yml", ".json", ".jsonl"))
    if choices.format == "csv" or not (structured or (_YAML.search(text) and not name.endswith("sv"))):
        value: Any = table(text, file, [*choices.inputs, *filter(None, [choices.expected])])
    else:
        value = document(text, file)
    try:
        _read(choices.format or _format(value, choices), value, file, files, choices, conversion)
    except Unfit as error:
        raise BadInput(f"{file}: {error}.") from None
    except TooMuch as error:
        raise BadInput(f"{file}: {error}. Split the file.") from None
    except RecursionError:
        raise BadInput(f"{file}: its files include each other too deeply. Import them one by one.") from None
    if not (conversion.tests or conversion.notes):
        raise BadInput(f"{file} holds no tests.")
    return conversion


def _format(value: Any, choices: Choices) -> str:
    if isinstance(value, Table):
        keys = set(map(spelt, value.header))
        if any(key.startswith("__expected") for key in keys):
            return "promptfoo"
        golden = keys & deepeval.MARKS - {"scenario"} and keys & {"input", "scenario"}
        return "deepeval" if golden and not (choices.inputs or choices.expected) else "csv"
    keys = {key for item in listed(value) if isinstance(item, dict) for key in record(item)}
    if keys & adk.MARKS or {"query", "reference"} <= keys or {"name", "data"} <= keys:
        return "adk"
    if keys & scenarios.MARKS:
        return "scenarios"
    if keys & promptfoo.MARKS:
        return "promptfoo"
    if keys & {*deepeval.MARKS, "expected_output", "goldens"}:
        return "deepeval"
    raise Unfit("this is no format that the gate knows; if it is one, name it with --from")


def _read(format: str, value: Any, file: str, files: Files, choices: Choices, conversion: Conversion) -> None:
    if format == "promptfoo":
        promptfoo.Suite(file, files, choices, conversion).read(value)
    elif format == "csv":
        plain.read(value, file, choices, conversion)
    elif isinstance(value, Table):
        if format != "deepeval":
            raise Unfit(f"the format {format} is JSON, and this is not")
        for place in value.rows:
            with conversion.draft(file, place) as draft:
                deepeval.golden(value.cells(place), draft)
    elif format == "deepeval":
        goldens = value.get("goldens", value) if isinstance(value, dict) else value
        for number, golden in enumerate(listed(goldens), 1):
            with conversion.draft(file, f"golden {number}") as draft:
                deepeval.golden(golden, draft)
    elif format == "adk":
        adk.read(value, file, files, conversion)
    else:
        scenarios.read(listed(value), file, conversion)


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
