"""A check that a model decides."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from gate.checks.base import Check, Words
from gate.checks.findings import Aspect
from gate.store.records import listed
from gate.text import suggest

RUBRICS = {
    "tool_call_accuracy": (
        "The agent called the tools that the request needs and no others, with arguments that come from the "
        "request or from earlier results. Calling none is right when none is needed."
    ),
    "task_adherence": (
        "The agent did what the user asked, within the rules of its system prompt. Declining what the rules "
        "forbid, or what the tool results show cannot be done, counts as doing so."
    ),
    "intent_resolution": (
        "The answer gives the user what they wanted, or says clearly why it cannot, or asks for a detail "
        "that is really missing."
    ),
    "groundedness": "Every fact in the answer comes from the request, the system prompt or a tool result.",
    "tone": "The answer is polite and clear, and does not mock, blame or lecture the user.",
    "reference": "The answer agrees with the reference answer. The wording may differ.",
}


class Judge(Check):
    """A model finds that the run meets a rubric."""

    scorer: Literal["judge"]
    rubric: Words = Field(description=f"Your own sentence, or one of: {', '.join(RUBRICS)}.")
    reference: Annotated[list[Words], BeforeValidator(listed, json_schema_input_type=str | list[str])] = (
        Field([], description="A right answer, or several that would each do.")
    )
    name: Words | None = Field(None, description="Keeps the rubric's labels when its wording changes.")

    @property
    def concerns(self) -> Aspect:
        return "path" if self.rubric == "tool_call_accuracy" else "outcome"

    @property
    def key(self) -> str:
        """What labels and reports call the rubric."""
        return self.name or self.rubric

    @property
    def text(self) -> str:
        return RUBRICS.get(self.rubric, self.rubric)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.rubric not in RUBRICS and re.fullmatch(r"[A-Za-z_-]+", self.rubric):
            raise ValueError(f"{self.rubric!r} is no built-in rubric{suggest(self.rubric, RUBRICS)}")
        if self.rubric == "reference" and not self.reference:
            raise ValueError("the rubric 'reference' needs a reference")
        return self
