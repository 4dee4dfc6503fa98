"""The frozen world of one trial."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from gate.checks.matching import mismatch
from gate.dataset.tools import Fake, Response
from gate.errors import BadInput
from gate.text import call_text, clip


class NoFixture(Exception):
    """The agent made a call that no fake answers."""


class FakeUnused(BadInput):
    """A fake cannot take effect, so the real tool would run."""


class Fakes:
    def __init__(self, fakes: Sequence[Fake]) -> None:
        """The first that fits a call answers it."""
        self._fakes = fakes
        self._used: Counter[int] = Counter()

    def covers(self, tool: str) -> bool:
        return any(fake.tool == tool for fake in self._fakes)

    def answer(self, tool: str, args: Any) -> Response:
        misses = []
        for at, fake in enumerate(self._fakes):
            if fake.tool != tool:
                continue
            try:
                miss = mismatch({"$subset": fake.args}, args)
            except TimeoutError:
                raise NoFixture(f"a regex in a fixture of {tool} ran too long; simplify it") from None
            if miss:
                misses.append(miss)
                continue
            self._used[at] += 1
            return fake.sequence[: self._used[at]][-1] if fake.sequence else fake
        why = "; ".join(misses[:3]) or "the tool has none"
        raise NoFixture(clip(f"no fixture answers {call_text(tool, args)}: {why}", 500))
