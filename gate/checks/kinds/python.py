"""A check that the user's own function decides."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PositiveFloat, field_validator

from gate.checks.base import Check, Words, file_name
from gate.checks.findings import Aspect, Finding, broken, unknown
from gate.checks.scope import Scope
from gate.text import as_text, clip, quote


class Python(Check):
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

    @property
    def concerns(self) -> Aspect:
        return self.aspect

    def arguments(self, scope: Scope) -> list[Any]:
        run = scope.trace.model_dump(mode="json", exclude={"log"})
        # An empty list would let a function pass a run whose calls were not seen.
        calls = [step for step in run["steps"] if step["kind"] == "tool"]
        run["tool_calls"] = None if scope.unseen() else calls
        return [run] if self.args is None else [run, self.args]

    def read_reply(self, reply: Any) -> Finding | None:
        fields = {"pass": reply} if isinstance(reply, bool) else reply if isinstance(reply, dict) else {}
        passed, reason = fields.get("pass", ""), clip(as_text(fields.get("reason") or ""), 500)
        if passed is True:
            return None
        if passed is False:
            signature = f"{self.function} failed the run"
            return Finding("custom_check", reason or signature, signature)
        if passed is None:
            return unknown(reason or f"{self.function} could not tell")
        wanted = 'True, False or {"pass": ..., "reason": ...}'
        return broken(f"{self.function} returned {quote(reply)}, but must return {wanted}")
