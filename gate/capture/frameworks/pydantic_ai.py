"""Pydantic AI."""

from __future__ import annotations

import functools
import sys
from typing import Any

from .. import toolcalls
from ..channel import Unusable
from . import instances, text_of
from .context import build

TAKES_TEXT = True


def fits(agent: Any) -> bool:
    return hasattr(agent, "run_sync") and hasattr(agent, "deps_type")


class Conversation:
    def __init__(self, agent: Any, context: Any, state: dict[str, Any]) -> None:
        if state:
            raise Unusable("An agent of Pydantic AI has no state. Give the data as its context.")
        self._agent, self._deps = agent, build(agent.deps_type, context)
        self._messages: list[Any] = []

    async def say(self, input: Any) -> Any:
        text = text_of(input, "Pydantic AI")
        result = await self._agent.run(text, deps=self._deps, message_history=self._messages)
        self._messages = result.all_messages()
        return result.output


def has_servers() -> bool:
    every = instances(sys.modules["pydantic_ai.toolsets.abstract"].AbstractToolset)
    return any("MCP" in type(each).__name__ or "Dynamic" in type(each).__name__ for each in every)


def tool_names() -> list[str]:
    names = {tool.name for tool in instances(sys.modules["pydantic_ai.tools"].Tool)}
    for toolset in instances(sys.modules["pydantic_ai.toolsets.abstract"].AbstractToolset):
        renamed = dict(getattr(toolset, "name_map", {}))
        if prefix := getattr(toolset, "prefix", None):
            renamed = {f"{prefix}_{name}": name for name in getattr(toolset.wrapped, "tools", ())}
        names = names - set(renamed.values()) | renamed.keys()
    return sorted(names)


def hook_tools(combined: Any) -> None:
    call_tool = combined.CombinedToolset.call_tool

    @functools.wraps(call_tool)
    async def calling(toolset: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
        real = functools.partial(call_tool, toolset, name, tool_args, ctx, tool)
        if tool.tool_def.kind == "output":
            return await real()
        # As the model wrote them, before they became the function's types.
        parts = (part for message in reversed(ctx.messages) for part in message.parts)
        asked = (p for p in parts if p.part_kind == "tool-call" and p.tool_call_id == ctx.tool_call_id)
        args = next((part.args_as_dict() for part in asked), tool_args)
        return await toolcalls.call_async(name, args, real, _fail)

    combined.CombinedToolset.call_tool = calling


def _fail(message: str) -> None:
    raise sys.modules["pydantic_ai.exceptions"].ModelRetry(message)
