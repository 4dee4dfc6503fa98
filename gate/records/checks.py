"""What a case expects, as data."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, NonNegativeInt, PositiveFloat, Tag, model_validator

from gate.records.base import Text, Typed


class BaseCheck(Typed):
    critical: bool = Field(False, description="One failure of this check turns the gate red.")

    def files(self) -> list[str]:
        """The user's files that decide what this check accepts, relative to where the gate runs."""
        return []


class Contains(BaseCheck):
    scorer: Literal["contains"]
    value: Text


class JsonSchema(BaseCheck):
    scorer: Literal["json_schema"]
    schema_: dict[str, Any] | Text = Field(alias="schema", description="A JSON Schema, or the path of one.")

    def files(self) -> list[str]:
        return [self.schema_] if isinstance(self.schema_, str) else []

    @model_validator(mode="after")
    def _is_a_schema(self) -> Self:
        from jsonschema import SchemaError, validators

        if isinstance(self.schema_, str):
            return self
        try:
            validators.validator_for(self.schema_).check_schema(self.schema_)
        except SchemaError as error:
            raise ValueError(f"not a valid JSON Schema: {error.message}") from None
        return self


class ExpectedCall(Typed):
    name: Text
    args: dict[str, Any] = {}


class ToolCalls(BaseCheck):
    scorer: Literal["tool_calls"]
    calls: list[ExpectedCall] = Field(min_length=1)
    order: Literal["in_order", "any_order", "exact"] = "in_order"


class ForbiddenTools(BaseCheck):
    scorer: Literal["forbidden_tools"]
    names: list[Text] = Field(min_length=1)


class Budget(BaseCheck):
    scorer: Literal["budget"]
    max_tool_calls: NonNegativeInt | None = None
    max_steps: NonNegativeInt | None = None
    max_tokens: NonNegativeInt | None = None
    max_seconds: PositiveFloat | None = None

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if {self.max_tool_calls, self.max_steps, self.max_tokens, self.max_seconds} == {None}:
            raise ValueError("give max_tool_calls, max_steps, max_tokens or max_seconds")
        return self


def _scorer(check: Any) -> str | None:
    name = (
        check.get("scorer", check.get("Scorer"))
        if isinstance(check, dict)
        else getattr(check, "scorer", None)
    )
    return name if isinstance(name, str) else None


Check = Annotated[
    Annotated[Contains, Tag("contains")]
    | Annotated[JsonSchema, Tag("json_schema")]
    | Annotated[ToolCalls, Tag("tool_calls")]
    | Annotated[ForbiddenTools, Tag("forbidden_tools")]
    | Annotated[Budget, Tag("budget")],
    Discriminator(_scorer),
]
