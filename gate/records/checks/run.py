"""Checks on the run as a whole."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, field_validator, model_validator

from gate.records.checks.base import BaseCheck, Words, file_name
from gate.records.trials import Aspect


class Budget(BaseCheck):
    """The run cost no more than this."""

    scorer: Literal["budget"]
    max_tool_calls: NonNegativeInt | None = None
    max_steps: NonNegativeInt | None = Field(None, description="Model calls and tool calls together.")
    max_tokens: NonNegativeInt | None = Field(None, description="Input and output, over all model calls.")
    max_seconds: PositiveFloat | None = None

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if {self.max_tool_calls, self.max_steps, self.max_tokens, self.max_seconds} == {None}:
            raise ValueError("give max_tool_calls, max_steps, max_tokens or max_seconds")
        return self


class Python(BaseCheck):
    """Your own function accepts the run."""

    scorer: Literal["python"]
    function: str = Field(description="module:name or path/to/file.py:name, in the repository.")
    args: dict[str, Any] | None = Field(None, description="Passed as the function's second argument.")
    uses: list[Annotated[Words, AfterValidator(file_name)]] = Field(
        [], description="Other files that decide what the function accepts."
    )
    aspect: Aspect = "outcome"
    timeout: PositiveFloat = Field(30, le=1e9, description="Seconds for one call.")

    def sources(self) -> list[str]:
        """Where the function's module can be."""
        module = self.function.rpartition(":")[0]
        stem = module.replace(".", "/")
        return [module] if module.endswith(".py") else [f"{stem}.py", f"{stem}/__init__.py"]

    def files(self) -> list[str]:
        return [*self.sources(), *self.uses]

    @field_validator("function")
    @classmethod
    def _is_a_name(cls, function: str) -> str:
        module, _, name = function.rpartition(":")
        dotted = name if module.endswith(".py") else f"{module}.{name}"
        if not all(part.isidentifier() for part in dotted.split(".")):
            raise ValueError("must be module:name, such as my_checks:is_polite")
        return file_name(function)
