"""The OpenAI Agents SDK."""

from __future__ import annotations

import copy
import functools
import json
import sys
import typing
from contextlib import AsyncExitStack, suppress
from typing import Any

from .. import toolcalls
from ..channel import Unusable
from . import instances
from .context import build


def fits(agent: Any) -> bool:
    return hasattr(agent, "handoffs") and hasattr(agent, "get_all_tools")


class Conversation:
    def __init__(self, agent: Any, context: Any, state: dict[str, Any]) -> None:
        if state:
            raise Unusable("An agent of the OpenAI Agents SDK has no state. Give the data as its context.")
        self._agent, self._items = agent, list[Any]()
        self._context = build(_context_type(agent), context)
        self._servers: AsyncExitStack | None = None

    async def say(self, input: Any) -> Any:
        import agents

        # Trials are no business of the production dashboard.
        agents.set_tracing_disabled(True)
        await self._connect()
        new = input if isinstance(input, list) else [{"role": "user", "content": _text(input)}]
        try:
            result = await agents.Runner.run(self._agent, [*self._items, *new], context=self._context)
        except (agents.InputGuardrailTripwireTriggered, agents.OutputGuardrailTripwireTriggered) as stop:
            return f"Stopped by the guardrail {stop.guardrail_result.guardrail.get_name()}."
        self._agent, self._items = result.last_agent, result.to_input_list()
        if waiting := [each.name for each in getattr(result, "interruptions", [])]:
            return f"Waiting for approval of {', '.join(waiting)}."
        return result.final_output

    async def _connect(self) -> None:
        if self._servers is None:
            self._servers = AsyncExitStack()
            for server in _servers():
                if not getattr(server, "session", None):
                    await self._servers.enter_async_context(server)


def _text(input: Any) -> str:
    return input if isinstance(input, str) else json.dumps(input)


def _context_type(agent: Any) -> Any:
    """From `Agent[Context](...)`, or else from a function of the agent's that takes the context."""
    declared = typing.get_args(getattr(agent, "__orig_class__", None))
    for function in [] if declared else [agent.instructions, *instances(type(fits))]:
        hints = getattr(function, "__annotations__", {})
        is_own = "-packages" not in getattr(getattr(function, "__code__", None), "co_filename", "-packages")
        if is_own and any(
            "ContextWrapper[" in str(hint) or "ToolContext[" in str(hint) for hint in hints.values()
        ):
            with suppress(NameError, TypeError):
                first = next(iter(typing.get_type_hints(function).values()))
                declared += tuple(each for each in typing.get_args(first) if each not in (type(None), Any))
    return next(iter(declared), None)


def _servers() -> list[Any]:
    every = instances(sys.modules["agents.agent"].Agent)
    return list({id(server): server for agent in every for server in agent.mcp_servers}.values())


def has_servers() -> bool:
    return bool(_servers())


def tool_names() -> list[str]:
    return [tool.name for tool in instances(sys.modules["agents.tool"].FunctionTool)]


def hook_tools(module: Any) -> None:
    owner = getattr(module, "AgentBase", module.Agent)
    get_all_tools = owner.get_all_tools

    @functools.wraps(get_all_tools)
    async def all_tools(*args: Any, **more: Any) -> list[Any]:
        tools = await get_all_tools(*args, **more)
        return [_hooked(tool) if hasattr(tool, "on_invoke_tool") else tool for tool in tools]

    owner.get_all_tools = all_tools


def _hooked(tool: Any) -> Any:
    async def invoke(context: Any, arguments: str) -> Any:
        try:
            args = dict(json.loads(arguments or "{}"))
        except (ValueError, TypeError):
            # The SDK tells the model of its mistake, and runs nothing.
            return await tool.on_invoke_tool(context, arguments)
        return await toolcalls.call_async(
            tool.name,
            args,
            lambda: tool.on_invoke_tool(context, arguments),
            lambda error: f"An error occurred while running the tool. Please try again. Error: {error}",
        )

    hooked = copy.copy(tool)
    hooked.on_invoke_tool = invoke
    return hooked
