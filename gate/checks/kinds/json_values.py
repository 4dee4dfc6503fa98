"""Values at places in the answer's JSON."""

import json
from typing import Any, Literal

from pydantic import Field, field_validator

from gate.checks.base import Pattern
from gate.checks.findings import Finding
from gate.checks.matching import MISSING, difference
from gate.checks.schemas import any_index, compile_path
from gate.checks.structured import JsonCheck


class JsonValues(JsonCheck):
    """The answer is JSON with these values."""

    scorer: Literal["json_values"]
    values: dict[str, Pattern] = Field(min_length=1, description="A value or matcher for each JSONPath.")

    @field_validator("values")
    @classmethod
    def _are_paths(cls, values: dict[str, Any]) -> dict[str, Any]:
        for path in values:
            compile_path(path)
        return values

    def inspect(self, value: Any) -> Finding | None:
        for path, pattern in self.values.items():
            if found := difference(pattern, _at(path, value)):
                missing = found.what.startswith("is missing")
                category, word = ("missing_value", "missing") if missing else ("wrong_value", "wrong")
                reason = str(found._replace(place=(path, *found.place)))
                return Finding(category, reason, f"{word} {any_index(path)}")
        return None


def _at(path: str, value: Any) -> Any:
    """The one value that a plain path names, or the list of those that a wildcard or filter finds."""
    compiled = compile_path(path)
    # The library takes text for a document that it has yet to parse.
    found = compiled.findall(json.dumps(value) if isinstance(value, str) else value)
    return MISSING if not found else found[0] if compiled.singular_query() else found
