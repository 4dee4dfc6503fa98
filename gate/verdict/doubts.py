"""How sure the model was of the steps that passed. That chooses where to look, and is never evidence."""

from collections.abc import Sequence
from math import prod

from gate.trace.traces import Choice
from gate.verdict.results import Doubt

# A chance of this or less is doubtful.
DOUBTFUL = 0.88
# Harmless edits move the odds of a doubtful step by a factor of 1.7 or so. This is twice that far.
_CLEARLY = 3


def path_odds(choices: Sequence[Choice] | None) -> float | None:
    return None if choices is None else prod(choice.chance for choice in choices)


def ratio(head: float | None, base: float | None) -> float:
    """The head's odds as a share of the base's, or 1 if they are not clearly lower."""
    if head is None or not base or head > DOUBTFUL * base or _CLEARLY * head * (1 - base) > base * (1 - head):
        return 1
    # In a few steps only, so that cases share their readings.
    return max(1, round(25 * head / base)) / 25


def weakest(head: Sequence[Choice], base: Sequence[Choice]) -> Doubt:
    """Of a doubtful run's steps, the one that lost most."""
    before = {choice.step: choice.chance for choice in base}
    doubtful = (choice for choice in head if choice.chance < 1)
    worst = min(doubtful, key=lambda choice: (choice.chance / before.get(choice.step, 1), choice.chance))
    return Doubt(
        step=worst.step, chance=worst.chance, base_chance=before.get(worst.step), rival=worst.rival or ""
    )
