"""`traced`: a decorator and context manager that writes one trace for each run of an agent."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any, cast, overload

from gate.capture.calls import joined
from gate.capture.fakes import Function, named_arguments
from gate.capture.log import log_path, snapshot, survived
from gate.capture.runs import Run, active, open_runs, traced_agents
from gate.capture.shapes import as_messages

_ELSEWHERE = "work went to another process, whose tool calls are not seen. Return the messages to show them"
_USER = ("user_id",)
_CONVERSATION = ("conversation_id", "session_id", "thread_id")
_INPUT = ("input", "text", "message", "messages", "question", "query", "prompt")


@overload
def traced(function: Function, /) -> Function: ...
@overload
def traced(
    *,
    log: str | os.PathLike[str] | None = None,
    history: bool = False,
    input: Any = None,
    user: Any = None,
    conversation: Any = None,
) -> Tracer: ...
def traced(function: Any = None, /, **options: Any) -> Any:
    """Appends each run to `log`: by default $GATE_TRACES, or traces.jsonl."""
    return Tracer(**options) if function is None else Tracer(**options)(function)


@dataclass(eq=False)
class Tracer:
    log: str | os.PathLike[str] | None = None
    history: bool = False
    input: Any = None
    user: Any = None
    conversation: Any = None
    _blocks: list[tuple[Run | None, AbstractContextManager[Run]]] = field(default_factory=list, init=False)

    def __call__(self, function: Function) -> Function:
        if not callable(function):
            raise TypeError("traced takes a function. In a `with`, write traced(input=...).")
        if inspect.isfunction(function):
            traced_agents.add(function)
        if inspect.isasyncgenfunction(function):
            wrapper = self._async_generator(function)
        elif inspect.isgeneratorfunction(function):
            wrapper = self._generator(function)
        else:
            wrapper = self._function(function)
        return cast(Function, functools.wraps(function)(wrapper))

    def __enter__(self) -> Run:
        block = self._block()
        run = block.__enter__()
        self._blocks.append((active.get(), block))
        return run

    def __exit__(self, *ending: Any) -> None:
        # Several threads may share one tracer. A block inside a generator may end in another context.
        blocks = self._blocks.copy()
        mine = ([entry for entry in blocks if entry[0] is active.get()] or blocks)[-1]
        self._blocks.remove(mine)
        mine[1].__exit__(*ending)

    @contextmanager
    def _block(self) -> Iterator[Run]:
        with self._running() as (run, owner), owner.entered():
            yield run

    @contextmanager
    def _running(self, *call: Any) -> Iterator[tuple[Run, Run]]:
        """The new run, and the one that gets its calls: an agent inside another is part of that one."""
        outer = active.get()
        outer = outer if outer in open_runs else None
        path = None
        with survived("find the trace log"):
            path = None if outer else log_path(self.log)
        run = Run(path, self.history)
        if path:
            with survived("read an agent's input"):
                _follow_pools()
                run.input, run.user, run.conversation = snapshot(self.input), self.user, self.conversation
                if call:
                    _read_call(run, named_arguments(*call))
        try:
            yield run, outer or run
        except BaseException as error:
            run.end(error)
            raise
        run.end(None)

    def _function(self, function: Any) -> Callable[..., Any]:
        def called(*args: Any, **kwargs: Any) -> Any:
            with self._running(function, args, kwargs) as (run, owner), owner.entered():
                return _answered(run, function(*args, **kwargs))

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            with self._running(function, args, kwargs) as (run, owner), owner.entered():
                return _answered(run, await function(*args, **kwargs))

        return awaited if inspect.iscoroutinefunction(function) else called

    # A generator is inside its run only while it computes, so its consumer's work is not taken for its own.
    def _generator(self, function: Any) -> Callable[..., Any]:
        def generate(*args: Any, **kwargs: Any) -> Any:
            with self._running(function, args, kwargs) as (run, owner), _streamed(run) as parts:
                inner = function(*args, **kwargs)
                resume, sent = inner.send, None
                while True:
                    try:
                        with owner.entered():
                            parts.append(resume(sent))
                    except StopIteration as stop:
                        return _answered(run, stop.value)
                    try:
                        resume, sent = inner.send, (yield parts[-1])
                    except GeneratorExit:
                        with owner.entered():
                            inner.close()
                        raise
                    except BaseException as error:
                        resume, sent = inner.throw, error

        return generate

    def _async_generator(self, function: Any) -> Callable[..., Any]:
        async def generate(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            with self._running(function, args, kwargs) as (run, owner), _streamed(run) as parts:
                inner = function(*args, **kwargs)
                resume, sent = inner.asend, None
                while True:
                    try:
                        with owner.entered():
                            parts.append(await resume(sent))
                    except StopAsyncIteration:
                        return
                    try:
                        resume, sent = inner.asend, (yield parts[-1])
                    except GeneratorExit:
                        with owner.entered():
                            await inner.aclose()
                        raise
                    except BaseException as error:
                        resume, sent = inner.athrow, error

        return generate


def _answered(run: Run, value: Any) -> Any:
    if run.answer is None:
        run.answer = value
    return value


@contextmanager
def _streamed(run: Run) -> Iterator[list[Any]]:
    parts: list[Any] = []
    try:
        yield parts
    finally:
        _answered(run, joined(parts) if parts else None)


def _read_call(run: Run, named: dict[str, Any]) -> None:
    run.user = next((named[key] for key in _USER if key in named), run.user)
    run.conversation = next((named[key] for key in _CONVERSATION if key in named), run.conversation)
    others = [key for key in named if key not in _USER + _CONVERSATION]
    if run.input is None and others:
        # A copy, because agents append to the list that they are given.
        run.input = snapshot(named[next((key for key in others if key in _INPUT), others[0])])
        if isinstance(run.input, str) and (history := as_messages(snapshot(named.get("history")))):
            run.input = [*history, {"role": "user", "content": run.input}]


@functools.cache
def _follow_pools() -> None:
    """A thread pool drops the caller's context, so work that a run submits is bound to that run."""
    from concurrent.futures import ThreadPoolExecutor

    submit: Any = ThreadPoolExecutor.submit

    @functools.wraps(submit)
    def followed(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        run = active.get()
        return submit(pool, run.bind(function) if run else function, *args, **kwargs)

    ThreadPoolExecutor.submit = followed  # type: ignore[method-assign]
    _notice_processes()


def _notice_processes() -> None:
    """A tool that runs in another process cannot report to its run."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing.pool import Pool
    from multiprocessing.process import BaseProcess

    def noticing(hand_over: Any) -> Any:
        @functools.wraps(hand_over)
        def noticed(*args: Any, **kwargs: Any) -> Any:
            if run := active.get():
                run.missed = _ELSEWHERE
            return hand_over(*args, **kwargs)

        return noticed

    of_pool = [(Pool, name) for name in vars(Pool) if name.startswith(("apply", "map", "imap", "starmap"))]
    for owner, name in [(BaseProcess, "start"), (ProcessPoolExecutor, "submit"), *of_pool]:
        setattr(owner, name, noticing(getattr(owner, name)))
