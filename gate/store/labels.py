"""The append-only file of people's verdicts."""

from pathlib import Path

from gate.records.judging import Label
from gate.records.parsing import json_object, read_records, salvage
from gate.store.append import append_lines
from gate.store.files import read_text


def load_labels(path: Path) -> list[Label]:
    return read_records(read_text(path) if path.exists() else "", str(path), Label.model_validate)


def salvage_labels(text: str) -> list[Label]:
    return list(salvage(text, lambda line: Label.model_validate(json_object(line))).values())


def append_label(path: Path, label: Label) -> None:
    line = label.model_dump_json(exclude_defaults=True)
    append_lines(path, lambda _: ['{"format":1,' + line[1:]])
