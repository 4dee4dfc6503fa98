"""LangGraph's graphs, and LangChain's other runnables."""

from __future__ import annotations

import copy
import functools
import sys
import uuid
from typing import Any

from .. import toolcalls
from ..channel import Unusable
from . import instances
from .context import build


def fits(agent: Any) -> bool:
    return (hasattr(agent, "ainvoke") and not hasattr(agent, "tool_call_schema")) or hasattr(agent, "compile")


class Conversation:
    def __init__(self, graph: Any, context: Any, state: dict[str, Any]) -> None:
        self._graph = graph if hasattr(graph, "ainvoke") else graph.compile()
        self._state, self._is_async, self._interrupted = state, _needs_async(), False
        self._seen = 0
        given = context if isinstance(context, dict) else {}
        self._options: dict[str, Any] = {"config": {"configurable": {"thread_id": uuid.uuid4().hex, **given}}}
        if schema := getattr(self._graph, "context_schema", None):
            self._options["context"] = build(schema, {} if context is None else context)
        self._history: list[Any] | None = []
        if hasattr(self._graph, "checkpointer"):
            self._graph, self._history = _with_memory(self._graph), None

    def say(self, input: Any) -> Any:
        given = self._input(input)
        if self._is_async:
            return self._answer_later(self._graph.ainvoke(given, **self._options), input)
        return self._answer(self._graph.invoke(given, **self._options), input)

    def _input(self, input: Any) -> Any:
        if self._interrupted:
            from langgraph.types import Command

            return Command(resume=input)
        state, self._state = self._state, self._state if self._history is not None else {}
        if isinstance(input, dict) and "role" not in input:
            return {**state, **input}
        keys = self._keys()
        if "messages" in keys:
            said = [{"role": "user", "content": input}] if isinstance(input, str) else input
            new = said if isinstance(said, list) else [said]
            return {**state, "messages": [*state.get("messages", []), *(self._history or []), *new]}
        if self._history is not None and "chat_history" not in state:
            state = {**state, "chat_history": self._history} if self._history else state
        free = [key for key in keys if key not in state]
        usual = [key for key in free if key in ("input", "question", "query", "user_input", "prompt")]
        if len(free) > 1 and not usual:
            raise Unusable(
                f"This graph takes no messages. Write the input as an object with: {', '.join(free)}."
            )
        return {**state, (usual or free)[0]: input} if free else input

    def _keys(self) -> list[str]:
        if builder := getattr(self._graph, "builder", None):
            return list(builder.schemas[getattr(builder, "input_schema", None) or builder.input])
        schema = self._graph.get_input_jsonschema()
        # AgentExecutor declares nothing.
        return list(schema.get("properties") or ["input"] * hasattr(self._graph, "agent"))

    async def _answer_later(self, running: Any, input: Any) -> Any:
        return self._answer(await running, input)

    def _answer(self, state: Any, input: Any) -> Any:
        interrupts = state.pop("__interrupt__", None) if isinstance(state, dict) else None
        if isinstance(state, dict) and isinstance(messages := state.get("messages"), list):
            if self._interrupted:
                # The user's reply is not among the messages, so nothing there shows where this turn began.
                state = {
                    **state,
                    "messages": [{"role": "user", "content": str(input)}, *messages[self._seen :]],
                }
            self._seen = len(messages)
        self._interrupted = bool(interrupts)
        if interrupts:
            asked = interrupts[0].value
            return {**state, "structured_response": asked} if state.get("messages") else asked
        if self._history is not None and isinstance(state, dict) and "output" in state:
            state = state["output"]
        if self._history is not None:
            self._history += [("user", str(input)), ("assistant", str(getattr(state, "content", state)))]
        return state


class _ByReference:
    """A state may hold anything, and never leaves this process."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    def dumps_typed(self, value: Any) -> tuple[str, bytes]:
        key = uuid.uuid4().hex
        self._values[key] = copy.copy(value) if isinstance(value, (dict, list)) else value
        return "reference", key.encode()

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return self._values[data[1].decode()]


def _with_memory(graph: Any) -> Any:
    """As on LangGraph's server, the graph remembers its turns and has a store. Both end with the trial."""
    from langgraph.checkpoint.memory import MemorySaver
    from langgraph.store.memory import InMemoryStore

    store = InMemoryStore() if graph.store is None else graph.store
    return graph.copy({"checkpointer": MemorySaver(serde=_ByReference()), "store": store})


def _needs_async() -> bool:
    """Sync nodes may hold connections that are tied to this thread, so `ainvoke` is used only if need be."""
    from langchain_core.runnables import Runnable

    for each in instances(Runnable):
        own = vars(each)
        if (own.get("afunc") or own.get("coroutine")) and not own.get("func"):
            return True
    middleware = getattr(sys.modules.get("langchain.agents.middleware.types"), "AgentMiddleware", None)
    return any(
        getattr(type(each), f"a{hook}") is not getattr(middleware, f"a{hook}")
        and getattr(type(each), hook) is getattr(middleware, hook)
        for each in (instances(middleware) if middleware else ())
        for hook in ("wrap_model_call", "wrap_tool_call")
    )


def has_servers() -> bool:
    return "langchain_mcp_adapters" in sys.modules


def tool_names() -> list[str]:
    return [tool.name for tool in instances(sys.modules["langchain_core.tools.base"].BaseTool)]


def hook_tools(base: Any) -> None:
    """A copy of the tool runs, so that LangChain still checks the arguments and writes the message."""

    def fail(message: str) -> None:
        raise base.ToolException(message)

    def hooked(tool: Any, given: Any, method: str) -> Any:
        schema = tool.tool_call_schema
        offered = schema.get("properties", {}) if isinstance(schema, dict) else base.get_fields(schema)
        pairs = given if isinstance(given, dict) else dict(zip(offered, [given]))
        args = {key: value for key, value in pairs.items() if key in offered or key == "__arg1"}
        real, twin = getattr(tool, method), tool.model_copy()
        through = toolcalls.call if method == "_run" else toolcalls.call_async

        def paired(value: Any) -> Any:
            wants_pair = tool.response_format == "content_and_artifact"
            return (value, None) if wants_pair and not isinstance(value, tuple) else value

        @functools.wraps(real)
        def running(*own: Any, **more: Any) -> Any:
            return paired(through(tool.name, args, lambda: real(*own, **more), fail))

        @functools.wraps(real)
        async def running_async(*own: Any, **more: Any) -> Any:
            return paired(await through(tool.name, args, lambda: real(*own, **more), fail))

        object.__setattr__(twin, method, running if method == "_run" else running_async)
        return twin

    run, run_async = base.BaseTool.run, base.BaseTool.arun

    @functools.wraps(run)
    def hooked_run(tool: Any, tool_input: Any, *args: Any, **more: Any) -> Any:
        return run(hooked(tool, tool_input, "_run"), tool_input, *args, **more)

    @functools.wraps(run_async)
    async def hooked_run_async(tool: Any, tool_input: Any, *args: Any, **more: Any) -> Any:
        return await run_async(hooked(tool, tool_input, "_arun"), tool_input, *args, **more)

    base.BaseTool.run, base.BaseTool.arun = hooked_run, hooked_run_async
