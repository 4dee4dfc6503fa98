"""Keeps report.html small: a page shows only the two ends of a very long text."""

import json
from hashlib import sha256
from typing import Any

from gate.trace.prompts import shortened, whole_prompts
from gate.trace.traces import ModelCall, Prompt
from gate.verdict.trials import Trial

# Of a text's start, and of its end.
_KEPT = 10_000
_LONG_LINE = 100_000


def abridged(line: bytes) -> bytes:
    """One line of trials.jsonl."""
    if len(line) < _LONG_LINE:
        return line
    trial = Trial.model_validate_json(line)
    calls, cut = trial.trace.model_calls, _Cutter()
    # A stored prompt counts on the length of the text before it, so prompts are made whole and stored anew.
    prompts = (cut.prompt(prompt) for prompt in whole_prompts(calls))
    again = iter(
        shortened(
            c.model_copy(update={"prompt": c.prompt and p}) for c, p in zip(calls, prompts, strict=True)
        )
    )
    steps = [next(again) if isinstance(step, ModelCall) else step for step in trial.trace.steps]
    trial = trial.model_copy(update={"trace": trial.trace.model_copy(update={"steps": steps})})
    return json.dumps(cut.value(trial.model_dump(mode="json", exclude_none=True))).encode() + b"\n"


class _Cutter:
    def __init__(self) -> None:
        # Each later prompt has the same long texts again.
        self._known: dict[str, str] = {}

    def prompt(self, prompt: Prompt) -> Prompt:
        messages = [each.model_copy(update={"content": self.value(each.content)}) for each in prompt.messages]
        return prompt.model_copy(update={"messages": messages})

    def value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if not isinstance(value, str) or len(value) <= 3 * _KEPT:
            return value
        if value not in self._known:
            # The digest keeps two texts apart that differ only in what is left out.
            middle = value[_KEPT:-_KEPT]
            digest = sha256(middle.encode()).hexdigest()[:8]
            gap = f"{len(middle):,} characters are only in trials.jsonl ({digest})"
            self._known[value] = f"{value[:_KEPT]}\n[… {gap} …]\n{value[-_KEPT:]}"
        return self._known[value]
