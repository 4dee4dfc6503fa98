"""Loads and validates regression-dataset.jsonl."""

import io
import json
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gate.errors import BadInput
from gate.records.base import suggest
from gate.records.cases import Case, Dataset, Entry, Retirement, Waiver
from gate.records.parsing import Problem, explain, json_lines, refuse
from gate.store.append import append_lines
from gate.store.files import read_text


def load_dataset(path: Path) -> Dataset:
    if not path.exists():
        raise BadInput(f"There is no {path}. Name your dataset with --dataset, or try `gate demo`.")
    dataset = parse_dataset(read_text(path), str(path))
    if not dataset.cases():
        raise BadInput(
            f"{path}:1: there are no cases in force, and a gate without cases would pass anything."
        )
    return dataset


def existing_dataset(path: Path) -> Dataset:
    """Empty where there is no file yet."""
    return parse_dataset(read_text(path) if path.exists() else "", str(path))


def append_cases(path: Path, cases: Sequence[Case]) -> list[Case]:
    """Appends all at once, under a lock, leaving out duplicates. Gives those added, with the ids they got."""
    added: list[Case] = []

    def lines(text: str) -> Iterator[str]:
        dataset = parse_dataset(text, str(path))
        ids, known = set(dataset.every_case()), {case.substance for case in dataset.cases().values()}
        for case in (case for case in cases if case.substance not in known):
            id = next(
                name for name in chain([case.id], (f"{case.id}-{n}" for n in count(2))) if name not in ids
            )
            fields = case.model_dump(mode="json", by_alias=True, exclude_unset=True) | {"id": id}
            ids.add(id)
            known.add(case.substance)
            added.append(Case.model_validate(fields))
            yield json.dumps(fields, ensure_ascii=False)

    append_lines(path, lines)
    return added


def parse_dataset(text: str, name: str) -> Dataset:
    """Raises BadInput with every problem in the text."""
    dataset, problems = _parse(text)
    if problems:
        refuse(name, problems)
    return dataset


def salvage_dataset(text: str) -> Dataset:
    """The valid records of an earlier revision, which nobody can repair any more."""
    return _parse(text)[0]


def _parse(text: str) -> tuple[Dataset, list[Problem]]:
    entries: dict[int, Entry] = {}
    problems: list[Problem] = []
    # Ids come from the raw lines, so that one bad case does not hide a repeat or orphan its amendments.
    ids: dict[str, int] = {}
    for item in json_lines(io.StringIO(text, newline=None)):
        if isinstance(item, Problem):
            problems.append(item)
            continue
        line, raw = item
        keys = {key.lower(): value for key, value in raw.items()}
        if "id" in keys and (first := ids.setdefault(str(keys["id"]).strip(), line)) != line:
            problems.append(Problem(line, f"the id {keys['id']!r} is already used on line {first}"))
        try:
            entries[line] = _kind(keys).model_validate(raw)
        except ValidationError as error:
            problems += [Problem(line, sentence) for sentence in explain(error)]
    return Dataset(entries), [*problems, *_dangling(entries, ids)]


def check_selection(cases: dict[str, Case], ids: list[str], tags: list[str]) -> None:
    known_tags = {tag for case in cases.values() for tag in case.tags}
    for kind, wanted, known in (("id", ids, cases.keys()), ("tag", tags, known_tags)):
        for name in wanted:
            if name not in known:
                raise BadInput(f"No case in force has the {kind} {name!r}{suggest(name, sorted(known))}.")


def _kind(keys: dict[str, Any]) -> type[Entry]:
    return Retirement if "retire" in keys else Waiver if "waive" in keys else Case


def _dangling(entries: dict[int, Entry], ids: dict[str, int]) -> Iterator[Problem]:
    replaces = {e.id: e.supersedes for e in entries.values() if isinstance(e, Case) and e.supersedes}
    for line, entry in entries.items():
        target = entry.supersedes if isinstance(entry, Case) else entry.target
        if target is not None and target not in ids:
            yield Problem(line, f"no case has the id {target!r}{suggest(target, ids)}")
        elif isinstance(entry, Case) and _circular(entry.id, replaces):
            yield Problem(line, f"{entry.id!r} supersedes itself, directly or through other cases")


def _circular(start: str, replaces: dict[str, str]) -> bool:
    seen = set()
    at = replaces.get(start)
    while at is not None and at not in seen:
        seen.add(at)
        at = replaces.get(at)
    return start in seen
