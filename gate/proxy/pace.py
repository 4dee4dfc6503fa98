"""How a server divides its time among the calls that it has in hand."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# An agent that is between two calls, with a quick tool, is back within this time.
_PAUSE_SECONDS = 0.25


class TimeShare:
    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self._now = now
        self._calls = 0
        self._since = now()
        # The seconds that one call would have been charged, had it been there all along.
        self._meter = 0.0

    @property
    def is_in_use(self) -> bool:
        return bool(self._calls or (self._meter and self._now() - self._since < _PAUSE_SECONDS))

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


class Parallelism:
    """Whether a server writes several replies at once. Ollama does not say, but its streams show it."""

    def __init__(self, slots: int | None) -> None:
        self._is_given = bool(slots)
        # None until two streams have been asked for together.
        self.found: bool | None = slots > 1 if slots else None
        self._first = self._last = 0.0

    def streamed(self, sent: float, first: float, last: float) -> None:
        """The times at which a reply was asked for, and at which its first and last pieces came."""
        # Pieces that come in one burst show nothing.
        if self._is_given or last - first < _PAUSE_SECONDS / 5:
            return
        if sent < self._first:
            self.found = first < self._last
        self._first, self._last = first, last
