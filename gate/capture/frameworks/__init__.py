"""Frameworks' own objects as agents.

Each module tells whether an object `fits`, and holds a `Conversation` with it. Its `hook_tools` lets fakes
replace tools: those in `tool_names`, and any that arrive later if it `has_servers`.
"""

from __future__ import annotations

import functools
import gc
import importlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from types import FunctionType
from typing import Any

from .. import hooks
from ..channel import Unusable
from ..freshness import is_users

# By the package that a class comes from.
_ADAPTERS = {
    "langgraph": "langgraph",
    "langchain": "langgraph",
    "langchain_core": "langgraph",
    "agents": "openai_agents",
    "pydantic_ai": "pydantic_ai",
    "google.adk": "adk",
    "crewai": "crewai",
    "smolagents": "smolagents",
}


class Adapted:
    """A framework's agent, or an async function that makes one."""

    def __init__(self, agent: Any, make: Callable[[], Any] | None = None) -> None:
        self._agent, self._make = agent, make
        self._conversation: Any = None
        self._open = AsyncExitStack()
        # What the case and the suite give it. Both are set in the trial.
        self.context: Any = None
        self.state: dict[str, Any] = {}

    def describe(self) -> dict[str, Any]:
        module = _module(self._agent)
        return {"is_object": True, "takes_text": hasattr(module, "TAKES_TEXT"), "is_made_later": not module}

    def __call__(self, input: Any) -> Any:
        if self._make:
            return self._once_made(self._make, input)
        if self._conversation is None:
            self._conversation = _module(self._agent).Conversation(self._agent, self.context, self.state)
        return self._conversation.say(input)

    async def _once_made(self, make: Callable[[], Any], input: Any) -> Any:
        """What an async function makes may be tied to the event loop, so each trial makes its own."""
        made, self._make = make(), None
        self._agent = await (made if inspect.isawaitable(made) else self._open.enter_async_context(made))
        _census.cache_clear()
        if not _module(self._agent):
            raise Unusable("The agent's function takes no input, and returns no framework's agent.")
        return await answer if inspect.isawaitable(answer := self(input)) else answer


def adapt(agent: Any) -> Adapted | None:
    # CrewAI's projects have a class that makes the crew, or that is the flow.
    if callable(agent) and getattr(agent, "is_crew_class", False) is True:
        agent = agent().crew()
    elif isinstance(agent, type) and any(kind.__name__ == "Flow" for kind in agent.__mro__):
        agent = agent()
    return Adapted(agent) if _module(agent) else None


def tools() -> dict[str, Any]:
    """Those that a fake is known to be able to replace, and whether others arrive as the agent runs."""
    names = (name for name in sorted(hooks.hooked) if name.startswith("frameworks."))
    modules = [importlib.import_module(f"..{name}", __name__) for name in names]
    return {
        "names": sorted({name for module in modules for name in module.tool_names()}),
        "has_servers": any(module.has_servers() for module in modules),
    }


def instances(*kinds: type) -> Iterator[Any]:
    """Of a framework's classes. Of functions, only the user's own."""
    wanted = set(kinds)
    return (each for kind, own in _census().items() if not wanted.isdisjoint(kind.__mro__) for each in own)


@functools.cache
def _census() -> dict[type, list[Any]]:
    """Tools sit in nodes, closures, sub-agents and handoffs. Only the collector knows them all.

    Asking it is slow in a fork, so trials use what the worker found.
    """
    gc.unfreeze()
    objects = gc.get_objects()
    found: dict[type, list[Any]] = {kind: [] for kind in set(map(type, objects)) if _adapters(kind)}
    for each in objects:
        if type(each) in found:
            found[type(each)].append(each)
    functions = (each for each in objects if type(each) is FunctionType)
    return {**found, FunctionType: [each for each in functions if is_users(each.__code__.co_filename)]}


def text_of(input: Any, framework: str) -> str:
    if not isinstance(input, str):
        raise Unusable(
            f"An agent of {framework} takes text. Put any other data in the case's context or state."
        )
    return input


def _adapters(kind: type) -> list[str]:
    homes = tuple(f"{base.__module__}." for base in kind.__mro__)
    return sorted(
        {name for package, name in _ADAPTERS.items() if any(h.startswith(f"{package}.") for h in homes)}
    )


def _module(agent: Any) -> Any:
    modules = (importlib.import_module(f"{__name__}.{name}") for name in _adapters(type(agent)))
    return next((module for module in modules if module.fits(agent)), None)
