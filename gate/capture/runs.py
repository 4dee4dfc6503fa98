"""One run of a traced agent, from its input to its line in the log."""

from __future__ import annotations

import functools
import inspect
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from weakref import WeakSet

from gate.capture.calls import unwrapped
from gate.capture.log import append, keep_history, opinion, snapshot, survived, text_of
from gate.capture.shapes import as_messages, first_new, questions, role_of, stated_answer, words

_UNMARKED = "no tool is marked with @tool or @fake, and the agent returned no list of messages"
_EARLY = "the function returned a stream or a coroutine. Put @traced on the function that does the work"

active: ContextVar[Run | None] = ContextVar("gate_run", default=None)
open_runs: set[Run] = set()
marked_tools: dict[str, Any] = {}
traced_agents: WeakSet[Any] = WeakSet()


class Run:
    """Set `user`, `conversation`, `input` or `answer` at any time before the run ends."""

    def __init__(self, log: Path | None = None, history: bool = False) -> None:
        self.id = os.urandom(16).hex()
        self.user: Any = None
        self.conversation: Any = None
        self.input: Any = None
        # Text, a structured value, or a list of messages.
        self.answer: Any = None
        self.steps: list[dict[str, Any]] = []
        # Why a call may be missing, if one may.
        self.missed: str | None = None
        self._log, self._history = log, history
        self._feedback: dict[str, Any] | None = None
        self._at, self._started = time.time(), time.monotonic()
        if log:
            open_runs.add(self)

    def feedback(self, good: bool | None = None, comment: str | None = None) -> None:
        with survived("record feedback"):
            self._feedback = opinion(good, comment)
            if self._log and self not in open_runs:
                append(self._log, {"feedback_for": self.id, "feedback": self._feedback})

    def tokens(self, input: int | None, output: int | None, model: str | None = None) -> None:
        """Records one model call."""
        with survived("record tokens"):
            counts = {"input_tokens": input, "output_tokens": output}
            known = {key: int(count) for key, count in counts.items() if count is not None}
            self.steps.append({"kind": "model", "model": _name(model), **known})

    def bind(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function, made part of this run in whichever thread calls it."""

        @functools.wraps(function)
        def bound(*args: Any, **kwargs: Any) -> Any:
            with self.entered():
                return function(*args, **kwargs)

        return bound

    @contextmanager
    def entered(self) -> Iterator[None]:
        before = active.get()
        active.set(self)
        try:
            yield
        finally:
            active.set(before)

    def clock(self) -> float:
        return round(time.monotonic() - self._started, 4)

    def end(self, error: BaseException | None) -> None:
        if not self._log or self not in open_runs:
            return
        open_runs.discard(self)
        with survived("record a run"):
            self._write(self._log, error)

    def _write(self, log: Path, error: BaseException | None) -> None:
        from datetime import datetime, timezone

        seconds = self.clock()
        early = unfinished(self.answer)
        asked, value = snapshot(self.input), None if early else snapshot(unwrapped(self.answer))
        given = as_messages(asked)
        sent = given or [{"role": "user", "content": asked}]
        returned = as_messages(value) or []
        new = returned[first_new(returned, sent) :]
        answer = _answer(value, new if returned else None)
        if self._history:
            said = new or ([] if answer is None else [{"role": "assistant", "content": answer}])
            earlier = given or returned[: len(returned) - len(new)] or sent
            keep_history(log, self.id, earlier + said, as_given=bool(given))
        line = {
            "id": self.id,
            "at": datetime.fromtimestamp(self._at, timezone.utc).isoformat(),
            "user": _name(self.user),
            "conversation": _name(self.conversation),
            "feedback": self._feedback,
            "input": _question(given) if given else asked,
            "answer": answer,
            "error": None if error is None else _failure(error),
            "seconds": seconds,
        }
        append(log, {**line, **self._path(new), **({"blind": _EARLY} if early else {})})

    def _path(self, new: list[Any]) -> dict[str, Any]:
        """The messages as they are, and the calls of marked tools. Whoever reads the log merges the two."""
        steps = [dict(step) for step in self.steps]
        if new:
            models = [step for step in steps if step["kind"] == "model"]
            return {"messages": _with_usage(new, models), "steps": [s for s in steps if s["kind"] == "tool"]}
        if self.missed or not marked_tools:
            return {"steps": steps, "blind": self.missed or _UNMARKED}
        return {"steps": steps, "marked": sorted(marked_tools), "unmarked": _beside_tools() or None}


def current_run() -> Run:
    """The run in progress. Outside one, a run that is never written."""
    return active.get() or Run()


def unfinished(value: Any) -> bool:
    """Reading such a value would take it away from the agent."""
    return isinstance(value, (Iterator, AsyncIterator, Awaitable))


def describe(error: BaseException) -> str:
    with survived("read an error"):
        if message := text_of(str(error)):
            return f"{type(error).__name__}: {message}"
    return type(error).__name__


def _failure(error: BaseException) -> dict[str, Any]:
    # A cancelled task, a closed stream or Ctrl-C is not the agent's doing.
    stopped = not isinstance(error, (Exception, SystemExit))
    return {"category": "abandoned" if stopped else "crash", "message": describe(error), "blameless": stopped}


def _name(value: Any) -> str | None:
    return None if value is None else text_of(value)


def _beside_tools() -> list[str]:
    """The public functions that stand beside marked tools, and may be tools that were not marked."""
    modules = {id(m): m for tool in marked_tools.values() if (m := getattr(tool, "__globals__", None))}
    return sorted(
        name
        for module in modules.values()
        for name, value in list(module.items())
        if inspect.isfunction(value) and value.__globals__ is module and name[0] != "_" and name != "main"
        if value not in marked_tools.values() and value not in traced_agents
    )


def _question(messages: list[Any]) -> Any:
    """The user's last words, or their whole message if it has more than words."""
    if not (asked := questions(messages)):
        return messages
    last = messages[asked[-1]]
    parts = last["content"] if isinstance(last.get("content"), list) else []
    attached = last.get("images") or any(isinstance(part, dict) and "text" not in part for part in parts)
    return [last] if attached else words(last)


def _answer(value: Any, new: list[dict[str, Any]] | None) -> str | None:
    if new is not None:
        value = stated_answer(value)
        if value is None:
            value = next((words(each) for each in new[::-1] if role_of(each) == "assistant"), None)
    elif as_messages([value]) and role_of(value) == "assistant":
        value = words(value)
    return _name(value)


def _with_usage(messages: list[dict[str, Any]], calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Counts go on the replies in order, and any left over on the last."""
    replies = [message for message in messages if role_of(message) == "assistant"]
    for at, call in enumerate(calls if replies else []):
        usage = replies[min(at, len(replies) - 1)].setdefault("usage", {})
        for theirs, ours in (("prompt_tokens", "input_tokens"), ("completion_tokens", "output_tokens")):
            usage[theirs] = usage.get(theirs, 0) + call.get(ours, 0)
    return messages
