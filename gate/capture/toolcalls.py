"""Stands between an agent and a tool that is not marked. A fake answers, or the real call is noted."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .channel import ask, tell
from .fakes import ToolError, named_arguments

# The tools that are running, outermost first.
_running: ContextVar[tuple[str, ...]] = ContextVar("gate_running_tools", default=())
Failing = Callable[[str], Any]


def _fail(message: str) -> Any:
    raise ToolError(message)


def call(
    name: str, args: dict[str, Any], real: Callable[[], Any], fail: Failing = _fail, named: bool = False
) -> Any:
    """`fail` makes a fake's error known in the framework's own way. `named` is for a tool in gate.toml."""
    if "run" not in (reply := _begin(name, args, named)):
        return fail(reply["error"]) if reply.get("error") else reply["result"]
    with _for_real(name, reply["run"]) as returned:
        return returned(real())


async def call_async(
    name: str,
    args: dict[str, Any],
    real: Callable[[], Awaitable[Any]],
    fail: Failing = _fail,
    named: bool = False,
) -> Any:
    if "run" not in (reply := _begin(name, args, named)):
        return fail(reply["error"]) if reply.get("error") else reply["result"]
    with _for_real(name, reply["run"]) as returned:
        return returned(await real())


def _begin(name: str, args: dict[str, Any], named: bool) -> dict[str, Any]:
    # A framework's layers may each pass the same call on. As the agent is imported, there is no trial yet.
    if _running.get()[-1:] == (name,) or "GATE_CASE_ID" not in os.environ:
        return {"run": None}
    return ask("/begin", {"tool": name, "args": args, "named": named, "inner": bool(_running.get())})


@contextmanager
def _for_real(name: str, number: int | None) -> Iterator[Callable[[Any], Any]]:
    ended: dict[str, Any] = {"run": number}

    def returned(value: Any) -> Any:
        # These do more than tell the model something, and plain data cannot stand for them.
        ended["steers"] = type(value).__name__ in ("Command", "ToolMessage", "ToolReturn", "tuple")
        ended["value"] = value
        return value

    token = _running.set((*_running.get(), name))
    try:
        yield returned
    except Exception as error:
        # LangGraph leaves a tool this way to ask the user, or to hand over.
        leaves = any(kind.__name__ == "GraphBubbleUp" for kind in type(error).__mro__)
        ended.update({"left": True} if leaves else {"error": f"{type(error).__name__}: {error}"})
        raise
    finally:
        _running.reset(token)
        if number is not None:
            _report(ended)


def _report(ended: dict[str, Any]) -> None:
    try:
        tell("/end", ended)
    except Exception:
        # A tool may return anything, also what has no JSON.
        tell("/end", {**ended, "value": repr(ended.get("value"))})


def hook_function(tool: str, path: str, module: Any) -> None:
    """`path` is a function of the module, or a method of one of its classes."""
    *classes, name = path.split(".")
    owner = functools.reduce(getattr, classes, module)
    found = inspect.getattr_static(owner, name)
    function: Any = found if inspect.isfunction(found) else inspect.unwrap(getattr(found, "__func__", found))
    if not inspect.isfunction(function):
        raise TypeError(f"tool_functions names {path}, which is a {type(found).__name__} and no function")
    if "_gate_hook" in (function.__kwdefaults__ or {}):
        return
    # The module may have put the function in a table already, so it is changed in place.
    real = type(function)(function.__code__, function.__globals__, name, None, function.__closure__)
    real.__defaults__, real.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    through = call_async if inspect.iscoroutinefunction(function) else call

    def hooked(args: Any, kwargs: Any) -> Any:
        return through(
            tool, named_arguments(function, args, kwargs), lambda: real(*args, **kwargs), named=True
        )

    vars(function)["__signature__"] = inspect.signature(function)
    function.__code__ = _stand_in(function, through is call_async)
    function.__defaults__, function.__kwdefaults__ = None, {"_gate_hook": hooked}


def _stand_in(function: Any, is_async: bool) -> Any:
    """Code that only calls the hook. Python wants it to have as many free variables as the function has."""
    free = function.__code__.co_freevars
    source = f"""
def outer({", ".join(free)}):
    {"async " * is_async}def stand_in(*_gate_args, _gate_hook, **_gate_kwargs):
        [{", ".join(free)}] if _gate_hook is None else None
        return {"await " * is_async}_gate_hook(_gate_args, _gate_kwargs)
    return stand_in
"""
    made: dict[str, Any] = {}
    exec(compile(source, __file__, "exec"), made)
    return made["outer"](*free).__code__
