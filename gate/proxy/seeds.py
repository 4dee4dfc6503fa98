"""Gives each model call a seed by what it is, so that the order of calls made side by side plays no part."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from gate.trace.rounds import observation
from gate.trace.traces import Prompt

# The options that hold the schema of a reply.
_SHAPES = ("format", "response_format", "text", "output_config")


def seed_for(case: str, trial: int, step: int, *more: object) -> int:
    digest = hashlib.sha256(json.dumps([case, trial, step, *more]).encode()).digest()
    # 31 bits, and never 0: some servers take a signed 32-bit seed, and some take 0 for none.
    return int.from_bytes(digest[:4]) >> 1 or 1


class Seeds:
    """Instructions and tools' descriptions are left out of a seed, so that an edit to them keeps its luck."""

    def __init__(self, case: str, trial: int) -> None:
        self._case, self._trial = case, trial
        self._turns = 0
        self._users_words: set[str] = set()
        self._made: Counter[int] = Counter()

    def begin_turn(self, users_words: Iterable[str]) -> None:
        self._turns += 1
        self._users_words.update(users_words)

    def next(self, prompt: Prompt, steady: Callable[[str], str]) -> int:
        """`steady` takes the text that varies out of a message."""
        asked = (each for each in prompt.messages if each.role == "user" and observation(each) is None)
        marks = {
            "later turn": self._turns > 1 and self._turns,
            "own question": [steady(each.content) for each in asked if each.content not in self._users_words],
            "no tools": not prompt.tools,
            "shape": [prompt.options[key] for key in _SHAPES if prompt.options.get(key)],
        }
        step = 1 + sum(each.role == "assistant" for each in prompt.messages)
        seed = partial(seed_for, self._case, self._trial, step, *(pair for pair in marks.items() if pair[1]))
        # A retry or a second sample has the same instructions too, and needs luck of its own.
        told = [steady(each.content) for each in prompt.messages if each.role in ("system", "developer")]
        same = seed(told, [tool.name for tool in prompt.tools or []])
        self._made[same] += 1
        return seed(self._made[same]) if self._made[same] > 1 else seed()
