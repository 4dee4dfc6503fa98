"""The append-only file of people's verdicts."""

import io
from pathlib import Path

from pydantic import ValidationError

from gate.records.judging import Label
from gate.records.parsing import Problem, explain, json_lines, refuse
from gate.store.append import append_lines
from gate.store.files import read_text


def load_labels(path: Path) -> list[Label]:
    labels, problems = parse_labels(read_text(path) if path.exists() else "")
    if problems:
        refuse(str(path), problems)
    return labels


def parse_labels(text: str) -> tuple[list[Label], list[Problem]]:
    labels, problems = [], []
    for item in json_lines(io.StringIO(text, newline=None)):
        if isinstance(item, Problem):
            problems.append(item)
            continue
        try:
            labels.append(Label.model_validate(item[1]))
        except ValidationError as error:
            problems += [Problem(item[0], sentence) for sentence in explain(error)]
    return labels, problems


def append_label(path: Path, label: Label) -> None:
    line = label.model_dump_json(exclude_defaults=True)
    append_lines(path, lambda _: ['{"format":1,' + line[1:]])
