"""Keeps a case's trials together, so that the server can reuse the prompt that it has just read.

A trial is held back before it begins, and never in the middle of a call, where its client could time out.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

_LOOK_AGAIN_SECONDS = 0.05


class CaseOrder:
    def __init__(self, is_saturated: Callable[[], bool]) -> None:
        """While the server `is_saturated`, another case's calls would only queue there."""
        self._is_saturated = is_saturated
        self._running: Counter[str] = Counter()
        self._waiting: list[str] = []
        self._moved = asyncio.Event()

    @asynccontextmanager
    async def turn(self, case: str) -> AsyncIterator[None]:
        self._waiting.append(case)
        try:
            while not self._may_begin(case):
                self._moved.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_AGAIN_SECONDS):
                        await self._moved.wait()
        finally:
            self._waiting.remove(case)
        self._running[case] += 1
        try:
            yield
        finally:
            self._running -= Counter([case])
            self._moved.set()

    def _may_begin(self, case: str) -> bool:
        is_next = case in self._running if self._running else case == self._waiting[0]
        return is_next or not self._is_saturated()
