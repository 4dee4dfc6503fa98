"""Google's Agent Development Kit."""

from __future__ import annotations

import functools
import json
import sys
from typing import Any

from .. import toolcalls
from . import instances

TAKES_TEXT = True
_USER = "user"


def fits(agent: Any) -> bool:
    return not {"BaseAgent", "BaseNode", "App"}.isdisjoint(kind.__name__ for kind in type(agent).__mro__)


class Conversation:
    def __init__(self, agent: Any, context: Any, state: dict[str, Any]) -> None:
        from google.adk.agents import BaseAgent
        from google.adk.runners import InMemoryRunner

        kind = "agent" if isinstance(agent, BaseAgent) else "app" if hasattr(agent, "root_agent") else "node"
        self._runner = InMemoryRunner(**{kind: agent})
        # ADK keeps both in the session.
        self._state = {**(context or {}), **state}
        self._session: Any = None

    async def say(self, input: Any) -> Any:
        from google.genai import types

        runner = self._runner
        self._session = self._session or await runner.session_service.create_session(
            app_name=runner.app_name, user_id=_USER, state=self._state
        )
        text = input if isinstance(input, str) else json.dumps(input)
        message, answer = types.Content(role="user", parts=[types.Part(text=text)]), ""
        async for event in runner.run_async(user_id=_USER, session_id=self._session.id, new_message=message):
            if event.is_final_response():
                parts = (event.content and event.content.parts) or []
                said = "".join(part.text for part in parts if part.text and not part.thought)
                # A tool may end the turn with its own result, and a workflow with its output.
                results = [part.function_response.response for part in parts if part.function_response]
                answer = said or getattr(event, "output", None) or next(iter(results), answer)
        return answer


def _tools() -> list[Any]:
    module = sys.modules.get("google.adk.agents.llm_agent")
    return [tool for agent in instances(module.LlmAgent) for tool in agent.tools] if module else []


def has_servers() -> bool:
    return any(hasattr(tool, "get_tools") for tool in _tools())


def tool_names() -> list[str]:
    return [getattr(tool, "name", None) or getattr(tool, "__name__", "") for tool in _tools()]


def hook_tools(base_tool: Any) -> None:
    """Each kind of tool has a `run_async` of its own. The agent's callbacks still run around it."""

    def hook_kind(kind: Any, /, **_: Any) -> None:
        if run := vars(kind).get("run_async"):

            @functools.wraps(run)
            async def running(tool: Any, *, args: Any, **more: Any) -> Any:
                real = functools.partial(run, tool, args=args, **more)
                return await toolcalls.call_async(tool.name, args, real, lambda error: {"error": error})

            kind.run_async = running

    base_tool.BaseTool.__init_subclass__ = classmethod(hook_kind)
