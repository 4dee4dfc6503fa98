"""Tells a file's format from its content, and hands it to that format's reader."""

import re
from pathlib import Path
from typing import Any

from gate.dataset.importing import adk, deepeval, plain, promptfoo, scenarios
from gate.dataset.importing.conversion import (
    Choices,
    Conversion,
    Files,
    TooMuch,
    Unfit,
    listed,
    record,
    spelt,
)
from gate.dataset.importing.documents import document, is_json
from gate.dataset.importing.tables import Table, table
from gate.errors import BadInput
from gate.store.files import read_text

_YAML = re.compile(
    r"^(- +)?(tests|prompts|providers|defaultTest|vars|assert|description):(\s|$)", re.MULTILINE
)


def convert(file: str, files: Files, choices: Choices) -> Conversion:
    """Raises BadInput if the file as a whole cannot be read."""
    text, name, conversion = read_text(Path(file)), file.lower(), Conversion()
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
