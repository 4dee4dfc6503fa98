"""Chooses the few runs that a person should read."""

import random
from collections.abc import Hashable
from heapq import heappush, heappushpop
from typing import Generic, TypeVar

from gate.verdict.trials import Trial

T = TypeVar("T")


def doubt(trial: Trial, mixed: bool, thresholds: dict[str, float]) -> float:
    """From 0, where the machine is sure, to 1. `mixed`: other trials of the case ended otherwise."""
    if trial.outcome == "unscored":
        return 1
    feedback = trial.trace.feedback
    disputed = feedback is not None and feedback.good == (trial.outcome == "fail")
    judged = [score for score in trial.scores if score.scorer == "judge"]
    close = [
        1 - 2 * abs(s.probability - thresholds.get(s.rubric or "", 0.5))
        for s in judged
        if s.probability is not None
    ]
    failed = any(score.outcome == "fail" for score in judged)
    return max([0.8 * disputed, 0.6 * failed, 0.5 * (mixed and trial.outcome == "fail"), *close])


class Picker(Generic[T]):
    """Half at random and half the most doubtful, in one pass."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._seen: set[Hashable] = set()
        self._drawn: list[tuple[float, int, T]] = []
        self._doubtful: list[tuple[float, int, T]] = []

    def offer(self, item: T, key: Hashable, doubt: float) -> None:
        if key not in self._seen:
            self._seen.add(key)
            for heap, rank in ((self._drawn, random.random()), (self._doubtful, doubt)):
                (heappush if len(heap) < self._most else heappushpop)(heap, (rank, len(self._seen), item))

    def picked(self) -> list[tuple[T, bool]]:
        """Each with whether it was drawn at random. Shuffled, so that neither half gives itself away."""
        drawn = sorted(self._drawn, reverse=True)
        doubtful = sorted((entry for entry in self._doubtful if entry[0] > 0), reverse=True)
        picked: dict[int, tuple[T, bool]] = {}
        for entries, at_random in ((drawn[: (self._most + 1) // 2], True), (doubtful, False), (drawn, True)):
            for _, number, item in entries:
                if len(picked) < self._most:
                    picked.setdefault(number, (item, at_random))
        return random.sample(list(picked.values()), len(picked))
