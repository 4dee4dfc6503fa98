"""Shows how many trials are done."""

from asyncio import get_running_loop

from tqdm import tqdm

from gate.console import say

# A job log cannot redraw a bar, so it gets a line this often.
_LOG_SECONDS = 20


class Progress:
    def __init__(self) -> None:
        self._loop = get_running_loop()
        self._bar = tqdm(total=0, unit="trial", leave=False, disable=None, dynamic_ncols=True)
        self._done = self._total = self._failed = 0
        self._timer = self._loop.call_later(_LOG_SECONDS, self._tick)

    def expect(self, trials: int) -> None:
        self._total += trials
        self._bar.total = self._total
        self._bar.refresh()

    def advance(self, failed: bool) -> None:
        self._done += 1
        self._failed += failed
        if not self._bar.disable:
            self._bar.set_postfix_str(f"{self._failed} failed", refresh=False)
            self._bar.update()

    def close(self) -> None:
        self._timer.cancel()
        self._bar.close()

    def _tick(self) -> None:
        """By the clock, since one trial on a slow model can take minutes."""
        if self._bar.disable:
            say(f"{self._done}/{self._total} trials, {self._failed} failed")
        self._bar.refresh()
        self._timer = self._loop.call_later(_LOG_SECONDS, self._tick)
