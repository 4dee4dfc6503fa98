"""One trial, as the proxy sees it: its seeds, its clock and its model calls."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gate.proxy.odds.choices import Interest
from gate.proxy.responses import Responses
from gate.proxy.seeds import Seeds
from gate.proxy.targets import Swap
from gate.proxy.varying import Varying
from gate.proxy.waits import Waits
from gate.trace.dialects.base import Body
from gate.trace.messages import Tool
from gate.trace.prompts import PromptLog
from gate.trace.traces import ModelCall, Prompt
from gate.verdict.trials import Side

# Far above any real agent's loop, and it bounds the trace of one that never stops.
MAX_CALLS = 500


class Session:
    def __init__(self, case: str, trial: int, side: Side = "head", cached_only: bool = False) -> None:
        self.varying, self.waits = Varying(), Waits()
        # No call so far has left anything to chance.
        self.repeatable = True
        # Some reply came with the time that it took in an earlier run. With `retimed`, none may.
        self.has_old_times = self.retimed = False
        self.key, self.seeds = (case, trial), Seeds(case, trial)
        # The first requests whose replies can outlast the run, each with whether the cache had it.
        self.requests: list[tuple[Body, bool]] = []
        self.side = side
        self.cached_only = cached_only
        self.calls: list[ModelCall] = []
        self.prompts = PromptLog()
        self.responses = Responses()
        self.asked = 0
        # The tools of the latest request that had some, even if it was never answered.
        self.offered: list[Tool] = []
        # A route that the agent used, and whose replies the gate cannot read.
        self.unread: str | None = None
        self.needs_vision = False
        self.swap: Swap | None = None
        self.interest: Interest | None = Interest()
        # Is shown each prompt that the cache cannot answer, and may raise an error to stop the trial.
        self.before_paying: Callable[[Prompt], None] | None = None
        # The hosts of model calls that went around the proxy, and how the latest call failed if one did.
        self.elsewhere: list[str] = []
        self.outage: str | None = None
        self._keys: list[str | None] = []
        # Why the trial cannot go on, once `halted` is done.
        self.reason: Exception | None = None
        self.halted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._spent = 0.0
        self._since = time.monotonic()
        self._waiting = 0

    def next_seed(self, prompt: Prompt) -> int:
        self.asked += 1
        return self.seeds.next(prompt, lambda text: str(self.varying.steady(text, set())))

    def halt(self, reason: Exception) -> None:
        if not self.halted.done():
            self.reason = reason
            self.halted.set_result(None)

    def went_elsewhere(self, origin: str, outage: str | None) -> None:
        self.elsewhere.append(origin)
        self.outage = outage

    def stop_the_clock(self) -> None:
        self._spent = self.spent()
        self._waiting += 1

    def spent(self) -> float:
        """The agent's own time plus the model's recorded time, cached or not. Queueing is left out."""
        return self._spent + (0 if self._waiting else time.monotonic() - self._since)

    @contextmanager
    def paused(self) -> Iterator[float]:
        """Stops the clock while a model call is out, and gives the time at which it left."""
        self.stop_the_clock()
        try:
            yield self._spent
        finally:
            self._waiting -= 1
            self._since = time.monotonic()

    @property
    def fingerprint(self) -> str | None:
        """None unless there were calls, and the cache can answer them all."""
        cached = self.calls and all(self._keys)
        return hashlib.sha256(str(sorted(map(str, self._keys))).encode()).hexdigest()[:16] if cached else None

    def record(self, call: ModelCall, prompt: Prompt, key: str | None) -> None:
        # The agent had another model to fall back on.
        self.outage = None
        self.calls.append(call.model_copy(update={"prompt": self.prompts.shorten(prompt)}))
        self.account(key, (call.start or 0) + (call.seconds or 0))

    def account(self, key: str | None, end: float) -> None:
        """Counts a call that was answered `end` seconds into the trial."""
        self._keys.append(key)
        # Calls that the agent makes side by side overlap, as they would in production.
        self._spent = max(self._spent, end)
