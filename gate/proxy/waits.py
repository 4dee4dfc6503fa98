"""Notices when an agent gives up on a model call, as a client does that times out."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

# An agent that hangs up this soon after it asked, or after another reply, did so by choice: it raced two
# calls, a guardrail tripped, or it never meant to wait. No timeout is this short.
_AFTER_ASKING, _AFTER_A_REPLY = 0.05, 0.15


@dataclass(eq=False)
class Wait:
    request: int
    model: str
    start: float
    end: float | None = None


class Waits:
    def __init__(self) -> None:
        self._unanswered: list[Wait] = []
        self._replies: list[float] = []

    @contextmanager
    def for_reply(self, request: bytes, model: object) -> Iterator[None]:
        """A request that names no model is no model call."""
        wait = Wait(hash(request), str(model), time.monotonic())
        self._unanswered += [wait] if model else []
        try:
            yield
        finally:
            wait.end = time.monotonic()
        # A retry that is answered makes up for the tries before it.
        self._unanswered = [each for each in self._unanswered if each.request != wait.request]
        self._replies.append(wait.end)

    def abandoned(self) -> list[tuple[str, float]]:
        """At the end of a trial: the model of each such call, and the seconds that the agent waited."""
        found = []
        for wait in self._unanswered:
            end = wait.end or time.monotonic()
            by_choice = any(max(wait.start, end - _AFTER_A_REPLY) <= reply <= end for reply in self._replies)
            if end - wait.start > _AFTER_ASKING and not by_choice:
                found.append((wait.model, round(end - wait.start, 2)))
        return found
