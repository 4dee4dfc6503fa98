"""Hugging Face's smolagents."""

from __future__ import annotations

import functools
import sys
from typing import Any

from .. import toolcalls
from . import instances, text_of

TAKES_TEXT = True


def fits(agent: Any) -> bool:
    return hasattr(agent, "managed_agents") and hasattr(agent, "run")


class Conversation:
    def __init__(self, agent: Any, context: Any, state: dict[str, Any]) -> None:
        self._agent, self._is_new = agent, True
        self._variables = {**(context or {}), **state} or None

    def say(self, input: Any) -> Any:
        is_new, self._is_new = self._is_new, False
        variables = self._variables if is_new else None
        result = self._agent.run(text_of(input, "smolagents"), reset=is_new, additional_args=variables)
        return result.output if type(result).__name__ == "RunResult" else result


def has_servers() -> bool:
    return "mcpadapt" in sys.modules


def tool_names() -> list[str]:
    return [tool.name for tool in instances(sys.modules["smolagents.tools"].Tool)]


def hook_tools(tools: Any) -> None:
    call = tools.Tool.__call__

    @functools.wraps(call)
    def calling(tool: Any, *args: Any, **kwargs: Any) -> Any:
        real = functools.partial(call, tool, *args, **kwargs)
        if tool.name == "final_answer":
            return real()
        as_one = len(args) == 1 and isinstance(args[0], dict) and args[0].keys() <= tool.inputs.keys()
        given = {**(args[0] if as_one else dict(zip(tool.inputs, args))), **kwargs}
        return toolcalls.call(tool.name, {key: given[key] for key in given if key in tool.inputs}, real)

    tools.Tool.__call__ = calling
