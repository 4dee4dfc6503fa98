"""Loads and validates regression-dataset.jsonl."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from gate.dataset.cases import Case, Dataset, Entry, Retirement, Waiver
from gate.errors import BadInput
from gate.store.files import appending, read_text
from gate.store.parsing import BadLines, Problem, json_object, read_lines, read_records, refuse, salvage
from gate.text import snake, suggest

_LEADING_ID = re.compile(r'\{\s*"id"\s*:\s*"([^"]*)"')
_START = "Name your dataset with --dataset, or start with `gate init`."


def load_dataset(path: Path) -> Dataset:
    if not path.exists():
        above = (folder for folder in Path.cwd().parents if (folder / path).exists())
        advice = next((f"Run the gate in {folder}, which has one." for folder in above), _START)
        raise BadInput(f"There is no {path} here. {advice}")
    dataset = parse_dataset(read_text(path), str(path))
    if not dataset.cases():
        raise BadInput(
            f"{path}:1: there are no cases in force, and a gate without cases would pass anything."
        )
    return dataset


def existing_dataset(path: Path) -> Dataset:
    """Empty where there is no file yet."""
    return parse_dataset(read_text(path) if path.exists() else "", str(path))


def append_cases(path: Path, cases: Sequence[Case], revive: bool = True) -> list[Case]:
    """Appends all at once, under a lock, leaving out duplicates. Gives those added, with the ids they got."""
    with appending(path) as (text, lines):
        lines += new_lines(parse_dataset(text, str(path)), cases, revive)
        # Nothing is written that the dataset's reader would refuse.
        named = ((line, f"the new case {json.loads(line)['id']}") for line in lines)
        return [case for line, name in named for case in read_records(line, name, Case.model_validate)]


def new_lines(dataset: Dataset, cases: Sequence[Case], revive: bool) -> Iterator[str]:
    """For the cases that the dataset lacks, with free ids. `revive` takes a retired case for lacking."""
    ids, suffixes = set(dataset.every_case()), dict[str, int]()
    known = {case.substance for case in (dataset.cases() if revive else dataset.every_case()).values()}
    for case in (case for case in cases if case.substance not in known):
        id = case.id
        while id in ids:
            suffixes[case.id] = suffixes.get(case.id, 1) + 1
            id = f"{case.id}-{suffixes[case.id]}"
        ids.add(id)
        known.add(case.substance)
        fields = case.model_dump(mode="json", by_alias=True, exclude_unset=True) | {"id": id}
        yield json.dumps(fields, ensure_ascii=False)


def parse_dataset(text: str, name: str) -> Dataset:
    """Raises BadInput with the problems in the text."""
    dataset = Dataset({})
    # Ids come from the raw lines, so that one bad case does not hide a repeat or orphan its amendments.
    ids: dict[str, int] = {}

    def read(number: int, line: str) -> None:
        try:
            raw = json_object(line)
        except ValueError:
            if found := _LEADING_ID.match(line):
                ids.setdefault(found[1], number)
            raise
        id = next((str(raw[key]).strip() for key in raw if snake(key) == "id"), None)
        if id is not None and (first := ids.setdefault(id, number)) != number:
            raise ValueError(f"the id {id!r} is already used on line {first}")
        dataset.entries[number] = dataset.texts[line] = _entry(raw)

    try:
        read_lines(text, name, read)
    except BadLines as error:
        refuse(name, chain(error.problems, _dangling(dataset.entries, ids)))
    dangling = _dangling(dataset.entries, ids)
    if problem := next(dangling, None):
        refuse(name, chain([problem], dangling))
    return dataset


def salvage_dataset(text: str, like: Dataset) -> Dataset:
    """The valid records of an earlier revision of `like`."""
    return Dataset(salvage(text, lambda line: like.texts.get(line) or _entry(json_object(line))))


def check_selection(cases: dict[str, Case], ids: list[str], tags: list[str]) -> None:
    known_tags = {tag for case in cases.values() for tag in case.tags}
    for kind, wanted, known in (("id", ids, cases.keys()), ("tag", tags, known_tags)):
        for name in wanted:
            if name not in known:
                raise BadInput(f"No case in force has the {kind} {name!r}{suggest(name, sorted(known))}.")


def _entry(raw: dict[str, Any]) -> Entry:
    keys = set(map(snake, raw))
    kind: type[Entry] = Retirement if "retire" in keys else Waiver if "waive" in keys else Case
    return kind.model_validate(raw)


def _dangling(entries: dict[int, Entry], ids: dict[str, int]) -> Iterator[Problem]:
    circular = _circular(
        {e.id: e.supersedes for e in entries.values() if isinstance(e, Case) and e.supersedes}
    )
    # A suggestion costs a comparison with every id.
    hints = 10
    for line, entry in entries.items():
        target = entry.target
        if target is not None and target not in ids:
            hints -= 1
            yield Problem(line, f"no case has the id {target!r}{suggest(target, ids) if hints >= 0 else ''}")
        elif isinstance(entry, Case) and entry.id in circular:
            yield Problem(line, f"{entry.id!r} supersedes itself, directly or through other cases")


def _circular(replaces: dict[str, str]) -> set[str]:
    circular: set[str] = set()
    left = dict(replaces)
    for start in replaces:
        at, path = start, []
        while at in left:
            path.append(at)
            at = left.pop(at)
        if at in path:
            circular.update(path[path.index(at) :])
    return circular
