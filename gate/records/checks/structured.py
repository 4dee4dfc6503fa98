"""Checks on an answer that is JSON."""

import json
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, field_validator

from gate.records.base import Text
from gate.records.checks.base import BaseCheck, Pattern, Words, file_name
from gate.records.expressions import parse_expression
from gate.records.schemas import compile_path, validate_schema


def _expression(text: str) -> str:
    parse_expression(text)
    return text


class OnJson(BaseCheck):
    bare: bool = Field(False, description="The whole answer must be JSON: a fenced block will not do.")


class Json(OnJson):
    """The answer is JSON."""

    scorer: Literal["json"]


class JsonSchema(OnJson):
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


class JsonValues(OnJson):
    """The answer is JSON with these values."""

    scorer: Literal["json_values"]
    values: dict[str, Pattern] = Field(min_length=1, description="A value or matcher for each JSONPath.")

    @field_validator("values")
    @classmethod
    def _are_paths(cls, values: dict[str, Any]) -> dict[str, Any]:
        for path in values:
            compile_path(path)
        return values


class Arithmetic(OnJson):
    """The answer is JSON whose numbers add up."""

    scorer: Literal["arithmetic"]
    expressions: list[Annotated[Words, AfterValidator(_expression)]] = Field(
        min_length=1, description='Comparisons over the fields, such as "subtotal + tax == total".'
    )
    tolerance: NonNegativeFloat = Field(0, description="How far apart two numbers may be and count as equal.")
