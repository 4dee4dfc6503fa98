"""Divides a server's time among the calls that it has in hand, so that none is charged for the others."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class TimeShare:
    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self._now = now
        self._calls = 0
        self._since = now()
        # The seconds that one call would have been charged, had it been there all along.
        self._meter = 0.0

    @contextmanager
    def measured(self) -> Iterator[Callable[[], float]]:
        """Gives a function that, afterwards, gives the part of the call's time that was its own."""
        meter, since = self._step(1), self._since
        part = 1.0
        try:
            yield lambda: part
        finally:
            charged = self._step(-1) - meter
            part = charged / (self._since - since) if self._since > since else 1

    def _step(self, change: int) -> float:
        now = self._now()
        self._meter += (now - self._since) / self._calls if self._calls else 0
        self._since, self._calls = now, self._calls + change
        return self._meter
