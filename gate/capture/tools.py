"""Decorators that put a tool's calls into the run that made them."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, overload

from gate.capture import fakes
from gate.capture.fakes import Function
from gate.capture.log import snapshot, survived, text_of
from gate.capture.runs import Run, active, describe, marked_tools, open_runs, unfinished

_STRAY = "a tool ran in a thread that belongs to no run. Start that work with current_run().bind(function)"
_in_tool: ContextVar[bool] = ContextVar("gate_in_tool", default=False)


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(*, name: str) -> Callable[[Function], Function]: ...
def tool(function: Any = None, /, *, name: str | None = None) -> Any:
    """Records the tool's calls, with arguments and results, in the traced run that makes them."""
    if function is None:
        return functools.partial(tool, name=name)
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(tool(name=name or "")(function.__func__))
    if not inspect.isroutine(function):
        raise TypeError("@tool takes a function. Put it below the framework's own decorator.")
    called = name or function.__name__
    marked_tools[called] = function

    @functools.wraps(function)
    def watched(*args: Any, **kwargs: Any) -> Any:
        with _call(called, function, args, kwargs) as returned:
            return returned(function(*args, **kwargs))

    @functools.wraps(function)
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        with _call(called, function, args, kwargs) as returned:
            return returned(await function(*args, **kwargs))

    # Frameworks look at a function's kind to tell how to call it.
    @functools.wraps(function)
    def generated(*args: Any, **kwargs: Any) -> Any:
        return (yield from watched(*args, **kwargs))

    @functools.wraps(function)
    async def streamed(*args: Any, **kwargs: Any) -> Any:
        async for part in watched(*args, **kwargs):
            yield part

    if inspect.isasyncgenfunction(function):
        return streamed
    if inspect.isgeneratorfunction(function):
        return generated
    return awaited if inspect.iscoroutinefunction(function) else watched


@overload
def fake(function: Function, /) -> Function: ...
@overload
def fake(*, name: str) -> Callable[[Function], Function]: ...
def fake(function: Any = None, /, *, name: str | None = None) -> Any:
    """Under the gate, the tool returns its fixture and never runs. Anywhere else, this is `tool`."""
    if function is None:
        return functools.partial(fake, name=name)
    frozen = fakes.fake(name=name or "")(function)
    return tool(name=name or "")(function) if frozen is function and inspect.isroutine(function) else frozen


@contextmanager
def _call(name: str, function: Any, args: Any, kwargs: Any) -> Iterator[Callable[[Any], Any]]:
    run = active.get()
    if run is None:
        # Guessing whose call it is could put one user's data in another's trace.
        for other in open_runs.copy():
            other.missed = _STRAY
    # What a tool calls is its own business, and not a step of the agent's.
    replay = os.environ.get("GATE_FAKES_URL")
    if not (replay or run in open_runs) or _in_tool.get():
        yield lambda value: value
        return
    run = run or Run()
    step: dict[str, Any] = {"kind": "tool", "name": name, "start": run.clock()}
    with survived("read a tool's arguments"):
        step["args"] = snapshot(fakes.named_arguments(function, args, kwargs))
    run.steps.append(step)

    def returned(value: Any) -> Any:
        with survived("read a tool's result"):
            if not unfinished(value):
                step["result"] = text_of(value)
        return value

    _in_tool.set(True)
    try:
        yield returned
    except Exception as error:
        step.update(result=describe(error), error=True)
        raise
    finally:
        _in_tool.set(False)
        step["seconds"] = round(run.clock() - step["start"], 4)
        if replay:
            with suppress(OSError):
                fakes.post(replay.replace("/fake", "/ran"), step)
