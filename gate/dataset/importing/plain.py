"""A spreadsheet with a column of inputs and a column of expected answers."""

import re
from collections.abc import Sequence

from gate.dataset.importing.conversion import Choices, Conversion, record, reference, spelt
from gate.dataset.importing.tables import EXPECTED, INPUTS, Table
from gate.errors import BadInput


def read(table: Table, file: str, choices: Choices, conversion: Conversion) -> None:
    inputs = [_column(table, file, [name], "--input") for name in choices.inputs]
    inputs = inputs or [_column(table, file, INPUTS, "--input")]
    expected = _column(table, file, [choices.expected] if choices.expected else EXPECTED, "--expected")
    for place in table.rows:
        with conversion.draft(file, place) as draft:
            row = {key: cell.strip() for key, cell in record(table.cells(place)).items()}
            draft.input = row[inputs[0]] if len(inputs) == 1 else {name: row[name] for name in inputs}
            draft.name, draft.description = row.get("id"), row.get("description")
            draft.tags = [tag.strip() for tag in re.split("[,;|]", row.get("tags", "")) if tag.strip()]
            draft.unread(row, " ".join(["id description tags", expected, *inputs]))
            if answer := row[expected]:
                checks = {
                    "contains": {"scorer": "contains", "value": answer, "whole_words": True},
                    "equals": {"scorer": "equals", "value": answer},
                    "judge": reference(answer),
                }
                draft.checks.append(checks[choices.match])


def _column(table: Table, file: str, names: Sequence[str], flag: str) -> str:
    found = [spelt(name) for name in table.header if name and spelt(name) in map(spelt, names)]
    if len(found) != 1:
        columns = ", ".join(filter(None, table.header[:30]))
        raise BadInput(f"{file}: name the {flag[2:]} column with {flag}. The columns are: {columns}.")
    return found[0]
