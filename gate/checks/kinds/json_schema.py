"""The answer's JSON fits a schema."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator

from gate.checks.base import file_name
from gate.checks.findings import Finding
from gate.checks.schemas import validate_schema, violation
from gate.checks.structured import JsonCheck
from gate.errors import BadInput
from gate.store.files import read_text
from gate.store.parsing import explain, json_document
from gate.store.records import Text


class JsonSchema(JsonCheck):
    """The answer is JSON that fits a schema."""

    scorer: Literal["json_schema"]
    schema_: dict[str, Any] | Text = Field(alias="schema", description="A JSON Schema, or the path of one.")

    def files(self) -> list[str]:
        return [self.schema_] if isinstance(self.schema_, str) else []

    @cached_property
    def source(self) -> str:
        """The schema as text, which unlike an object can be a cache's key."""
        return json.dumps(self.schema_)

    @field_validator("schema_", mode="before")
    @classmethod
    def _is_a_schema(cls, schema: Any) -> Any:
        if isinstance(schema, dict):
            validate_schema(json.dumps(schema))
        elif not (isinstance(schema, str) and schema) or "://" in schema:
            raise ValueError("must be an object, or the path of a file in the repository")
        else:
            file_name(schema)
        return schema

    def inspect(self, value: Any) -> Finding | None:
        found = violation(self.source, value)
        return Finding("schema_violation", *found) if found else None

    def with_files(self, root: Path) -> Self:
        if not isinstance(name := self.schema_, str):
            return self
        try:
            if not isinstance(schema := json_document(read_text(root / name), name), dict):
                raise BadInput(f"{name}: a JSON Schema must be an object.")
            return self.model_validate(self.model_dump(by_alias=True) | {"schema": schema})
        except ValidationError as error:
            raise BadInput(f"{name}: {explain(error)[0].removeprefix('schema: ')}") from None
        except RecursionError:
            raise BadInput(f"{name}: the schema is nested too deeply.") from None
