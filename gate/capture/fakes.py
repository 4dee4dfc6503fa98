"""The `fake` decorator. This file stands alone, on Python 3.9 or later, so a project may copy it."""

from __future__ import annotations

import functools
import inspect
import json
import os
from collections.abc import Callable
from typing import Any, TypeVar, overload

Function = TypeVar("Function", bound=Callable[..., Any])
# Frameworks pass these to a tool. They are not the model's arguments, and they hold clients and keys.
_INJECTED = ("RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime")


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
    tool = name or function.__name__
    # The gate looks here before it starts a case with fakes. Copies of this file share nothing else.
    os.environ["GATE_FAKED"] = "\n".join({*os.environ.get("GATE_FAKED", "").splitlines(), tool})

    def ask(args: Any, kwargs: Any) -> Any:
        response = post(url, {"tool": tool, "args": named_arguments(function, args, kwargs), "can_run": True})
        if response.get("error"):
            raise ToolError(response["error"])
        return response

    def recorded(response: Any, value: Any) -> Any:
        """Only `gate add --real-tools` has the tool run."""
        post(url.removesuffix("/fake") + "/end", {"run": response["run"], "value": value})
        return value

    @functools.wraps(function)
    def faked(*args: Any, **kwargs: Any) -> Any:
        response = ask(args, kwargs)
        return recorded(response, function(*args, **kwargs)) if "run" in response else response["result"]

    @functools.wraps(function)
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        response = ask(args, kwargs)
        return (
            recorded(response, await function(*args, **kwargs)) if "run" in response else response["result"]
        )

    return awaited if inspect.iscoroutinefunction(function) else faked


def named_arguments(function: Callable[..., Any], args: Any, kwargs: Any) -> dict[str, Any]:
    bound = inspect.signature(function).bind(*args, **kwargs)
    named: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        if bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named.update(value)
        elif name not in ("self", "cls") and type(value).__name__ not in _INJECTED:
            named[name] = value
    return named


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    return value.value if hasattr(type(value), "__members__") else str(value)


def post(url: str, value: Any, default: Callable[[Any], Any] = _plain) -> Any:
    """Sends JSON to the gate, and gives its reply."""
    from urllib.request import ProxyHandler, build_opener

    with build_opener(ProxyHandler({})).open(url, json.dumps(value, default=default).encode()) as reply:
        return json.load(reply)
