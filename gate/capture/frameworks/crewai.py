"""CrewAI: a crew, a single agent or a flow."""

from __future__ import annotations

import functools
import inspect
import re
import sys
from typing import Any

from .. import toolcalls
from ..channel import Unusable
from ..fakes import named_arguments
from . import instances, text_of

TAKES_TEXT = True


def fits(agent: Any) -> bool:
    return hasattr(agent, "kickoff")


class Conversation:
    def __init__(self, agent: Any, context: Any, state: dict[str, Any]) -> None:
        self._agent, self._inputs = agent, {**(context or {}), **state}
        self._messages: list[dict[str, str]] = []

    def say(self, input: Any) -> Any:
        self._messages.append({"role": "user", "content": str(input)})
        if hasattr(self._agent, "backstory"):
            result = self._agent.kickoff([dict(each) for each in self._messages])
        else:
            given = input if isinstance(input, dict) else {self._free_input(): self._so_far(input)}
            result = self._agent.kickoff(inputs={**self._inputs, **given})
        structured = getattr(result, "pydantic", None) or getattr(result, "json_dict", None)
        self._messages.append({"role": "assistant", "content": str(getattr(result, "raw", result))})
        return structured or getattr(result, "raw", result)

    def _so_far(self, input: Any) -> str:
        """A crew remembers nothing, so it is given the earlier turns as text."""
        lines = (f"{each['role']}: {each['content']}" for each in self._messages)
        return "\n".join(lines) if len(self._messages) > 1 else text_of(input, "CrewAI")

    def _free_input(self) -> str:
        agent = self._agent
        # A crew's placeholders are gone from its tasks once it has run.
        if not hasattr(self, "_names"):
            names = (
                agent.fetch_inputs() if hasattr(agent, "fetch_inputs") else dict(agent.state).keys() - {"id"}
            )
            self._names = sorted(
                name for name in names - self._inputs.keys() if re.fullmatch(r"[\w-]+", name)
            )
        if len(self._names) > 1:
            raise Unusable(
                f"This crew has several inputs. Write the input as an object with: {', '.join(self._names)}."
            )
        return str(next(iter(self._names), "input"))


def _spellings(name: str) -> list[str]:
    """Newer releases show the model a name in snake case."""
    sanitize = getattr(sys.modules.get("crewai.utilities.string_utils"), "sanitize_tool_name", str)
    return [sanitize(name), name]


def has_servers() -> bool:
    return any(getattr(agent, "mcps", None) for agent in instances(sys.modules["crewai"].Agent))


def tool_names() -> list[str]:
    return [_spellings(tool.name)[0] for tool in instances(sys.modules["crewai.tools.base_tool"].BaseTool)]


def hook_tools(base_tool: Any) -> None:
    def hook_kind(kind: Any, /, methods: tuple[str, ...] = ("_run", "_arun"), **_: Any) -> None:
        for name in vars(kind).keys() & methods:
            setattr(kind, name, _hooked(vars(kind)[name]))

    # A decorated function is run without `_run`.
    hook_kind(base_tool.Tool, ("run", "arun", "_run", "_arun"))
    base_tool.BaseTool.__pydantic_init_subclass__ = classmethod(hook_kind)


def _hooked(run: Any) -> Any:
    def asked(tool: Any, args: Any, kwargs: Any) -> tuple[str, dict[str, Any], Any]:
        function = getattr(tool, "func", None) or functools.partial(run, tool)
        real = functools.partial(run, tool, *args, **kwargs)
        return _spellings(tool.name)[0], named_arguments(function, args, kwargs), real

    @functools.wraps(run)
    def running(tool: Any, *args: Any, **kwargs: Any) -> Any:
        return toolcalls.call(*asked(tool, args, kwargs))

    @functools.wraps(run)
    async def running_async(tool: Any, *args: Any, **kwargs: Any) -> Any:
        return await toolcalls.call_async(*asked(tool, args, kwargs))

    return running_async if inspect.iscoroutinefunction(run) else running
