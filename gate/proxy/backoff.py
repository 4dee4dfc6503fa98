"""While a hosted API is overloaded, all of a run's calls wait together."""

import asyncio
import time

# Per-minute limits reset within this, and most spells of overload end.
PATIENCE_SECONDS = 60
_FIRST, _LONGEST = 0.5, 8


class Backoff:
    def __init__(self) -> None:
        self._since: float | None = None
        self._until = 0.0
        self._pause = _FIRST

    async def wait(self) -> None:
        while (left := self._until - time.monotonic()) > 0:
            await asyncio.sleep(left)

    def extend(self, sent: float, asked: float) -> bool:
        """After a refusal of a call that was `sent` then. False once the API has had its time."""
        now = time.monotonic()
        self._since = self._since or now
        # Calls that were out together count as one refusal.
        if sent >= self._until:
            self._until, self._pause = now + self._pause, min(2 * self._pause, _LONGEST)
        self._until = max(self._until, now + asked)
        return sent - self._since < PATIENCE_SECONDS

    def clear(self) -> None:
        self._since, self._pause = None, _FIRST
