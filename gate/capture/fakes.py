"""The `fake` decorator. This file stands alone, on Python 3.9 or later, so a project may copy it."""

from __future__ import annotations

import functools
import inspect
import json
import os
from collections.abc import Callable
from typing import Any, TypeVar, overload

Function = TypeVar("Function", bound=Callable[..., Any])


class ToolError(Exception):
    """The error that a fixture says the tool fails with."""


@overload
def fake(function: Function, /) -> Function: ...
@overload
def fake(*, name: str) -> Callable[[Function], Function]: ...
def fake(function: Any = None, /, *, name: str | None = None) -> Any:
    """Under the gate, the tool returns its fixture and never runs. Anywhere else, it is left as it is."""
    if function is None:
        return functools.partial(fake, name=name)
    if not (url := os.environ.get("GATE_FAKES_URL")):
        return function
    if not inspect.isroutine(function):
        raise TypeError("@fake takes a function. Put it below the framework's own decorator.")

    @functools.wraps(function)
    def faked(*args: Any, **kwargs: Any) -> Any:
        return _ask(url, name or function.__name__, named_arguments(function, args, kwargs))

    @functools.wraps(function)
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return faked(*args, **kwargs)

    return awaited if inspect.iscoroutinefunction(function) else faked


def named_arguments(function: Callable[..., Any], args: Any, kwargs: Any) -> dict[str, Any]:
    bound = inspect.signature(function).bind(*args, **kwargs)
    named: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        if bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named.update(value)
        elif name not in ("self", "cls"):
            named[name] = value
    return named


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    return value.value if hasattr(type(value), "__members__") else str(value)


def _ask(url: str, tool: str, args: dict[str, Any]) -> Any:
    from urllib.request import ProxyHandler, build_opener

    data = json.dumps({"tool": tool, "args": args}, default=_plain).encode()
    with build_opener(ProxyHandler({})).open(url, data) as reply:
        response = json.load(reply)
    if response.get("error"):
        raise ToolError(response["error"])
    return response["result"]
