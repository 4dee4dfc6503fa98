"""What a case expects, as data. Each check is validated in full when the dataset is loaded."""

from typing import Annotated, Any

from pydantic import Discriminator, Tag

from gate.records.base import snake
from gate.records.checks.judge import Judge
from gate.records.checks.path import (
    ForbiddenTools,
    NoRepeatedCalls,
    NoToolCalls,
    NoToolErrors,
    ToolCalls,
    ValidArguments,
)
from gate.records.checks.run import Budget, Python
from gate.records.checks.structured import Arithmetic, Json, JsonSchema, JsonValues
from gate.records.checks.text import Contains, Equals, Grounded, Regex


def _scorer(check: Any) -> str | None:
    if isinstance(check, dict):
        name = check.get("scorer") or next((check[key] for key in check if snake(key) == "scorer"), None)
    else:
        name = getattr(check, "scorer", None)
    return snake(name) if isinstance(name, str) else None


Check = Annotated[
    Annotated[Contains, Tag("contains")]
    | Annotated[Equals, Tag("equals")]
    | Annotated[Regex, Tag("regex")]
    | Annotated[Grounded, Tag("grounded")]
    | Annotated[Json, Tag("json")]
    | Annotated[JsonSchema, Tag("json_schema")]
    | Annotated[JsonValues, Tag("json_values")]
    | Annotated[Arithmetic, Tag("arithmetic")]
    | Annotated[ToolCalls, Tag("tool_calls")]
    | Annotated[ForbiddenTools, Tag("forbidden_tools")]
    | Annotated[NoToolCalls, Tag("no_tool_calls")]
    | Annotated[ValidArguments, Tag("valid_arguments")]
    | Annotated[NoRepeatedCalls, Tag("no_repeated_calls")]
    | Annotated[NoToolErrors, Tag("no_tool_errors")]
    | Annotated[Budget, Tag("budget")]
    | Annotated[Python, Tag("python")]
    | Annotated[Judge, Tag("judge")],
    Discriminator(_scorer),
]
