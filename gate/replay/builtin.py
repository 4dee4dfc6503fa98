"""The built-in agent: a tool loop described in gate.toml. It reaches its model through the proxy."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import aiohttp

from gate.records.cases import Case
from gate.records.messages import Call, read_message
from gate.records.settings import Builtin, Conversation, Settings
from gate.records.text import as_text, count, load_json
from gate.records.tools import McpServer, Response, ToolSpec
from gate.replay.agents import Ending, by_deadline, failed
from gate.replay.dialogue import Clock, Dialogue
from gate.replay.fakes import Fakes, NoFixture
from gate.replay.mcp import Connection, ServerDown, connect, list_tools
from gate.replay.returned import Raw


@dataclass
class Toolbox:
    """The tools of one side. Its lanes share it, so that the servers are asked for them once."""

    settings: Settings
    root: Path
    # Each with the server that runs it, unless it is a fake.
    tools: dict[str, tuple[ToolSpec, McpServer | None]] | None = None
    _listing: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def fill(self, env: dict[str, str]) -> None:
        async with self._listing:
            if self.tools is None:
                faked = {tool.name: (tool, None) for tool in self.settings.tools}
                self.tools = {**(faked or await list_tools(self.settings.mcp, self.root, env))}


class BuiltinAgent:
    def __init__(self, toolbox: Toolbox, model: str | None, proxy: str, env: dict[str, str]) -> None:
        self._toolbox, self._model, self._env = toolbox, model, env
        self._settings = toolbox.settings
        self._spec = self._settings.builtin or Builtin()
        # Only Ollama's own API takes options such as num_ctx.
        self._is_hosted = bool(self._settings.openai_url)
        self._url = proxy + ("/v1/chat/completions" if self._is_hosted else "/api/chat")

    @property
    def started(self) -> bool:
        return self._toolbox.tools is not None

    async def start(self) -> None:
        await self._toolbox.fill(self._env)

    async def close(self) -> None:
        """Nothing outlives a trial."""

    def style(self, case: Case) -> Conversation | None:
        return "messages"

    async def ask(self, dialogue: Dialogue, fakes: Fakes, env: dict[str, str]) -> Ending:
        work = self._converse(dialogue, fakes, self._env | env)
        return await by_deadline(work, dialogue.clock, self._settings.timeout)

    async def _converse(self, dialogue: Dialogue, fakes: Fakes, env: dict[str, str]) -> Ending:
        clock, ending = dialogue.clock, Ending()
        try:
            # Starting and stopping a server is not the agent's time.
            async with AsyncExitStack() as stopping, AsyncExitStack() as stack:
                http = await stack.enter_async_context(aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()))
                tools = _Tools(self._toolbox, fakes, env, clock, stack)
                while dialogue.more and not ending.error:
                    ending = await self._turn(http, dialogue, tools)
                stopping.enter_context(clock.paused())
        except ServerDown as error:
            return failed("mcp_server", str(error), blameless=True)
        return ending

    async def _turn(self, http: aiohttp.ClientSession, dialogue: Dialogue, tools: "_Tools") -> Ending:
        dialogue.say()
        # The system prompt under test takes the place of one that was recorded with the input.
        system = [{"role": "system", "content": self._spec.system}] if self._spec.system else []
        said = [m for m in dialogue.messages if not (system and m["role"] in ("system", "developer"))]
        messages: list[Raw] = [*system, *map(self._spelt, said)]
        for _ in range(self._spec.max_turns):
            async with http.post(self._url, json=self._body(messages)) as response:
                data = await response.read()
            try:
                body = load_json(data)
                reply = (body["choices"][0] if self._is_hosted else body)["message"]
            except (ValueError, LookupError, TypeError):
                return failed("crash", f"the model refused the request: {data.decode(errors='replace')}")
            messages.append(reply := {"role": "assistant", "content": "", **reply})
            if not (calls := read_message(reply).calls):
                dialogue.hear(messages)
                return Ending()
            for call in calls:
                try:
                    messages.append(self._result(call, await tools.run(call)))
                except NoFixture as missing:
                    return failed("no_fixture", str(missing))
        return failed(
            "turn_limit", f"no answer after {count(self._spec.max_turns, 'model call')} (max_turns)"
        )

    def _body(self, messages: list[Raw]) -> dict[str, Any]:
        tools = [
            {"type": "function", "function": tool.model_dump(mode="json", exclude={"mcp"})}
            for tool, _ in (self._toolbox.tools or {}).values()
        ]
        options = self._spec.options
        if not self._is_hosted:
            top: Raw = {key: options[key] for key in ("think", "format") if key in options}
            options = {**top, "options": {key: options[key] for key in options if key not in top}}
        offered = {"tools": tools} if tools else {}
        return {**options, "model": self._model, "messages": messages, **offered, "stream": False}

    def _spelt(self, raw: Raw) -> Raw:
        """Ollama takes arguments as an object and content as text. OpenAI takes arguments as text."""
        message = read_message(raw)
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": as_text(call.args) if self._is_hosted else call.args,
                },
            }
            for call in message.calls
        ]
        content = {} if self._is_hosted else {"content": message.content}
        return {**raw, **content, **({"tool_calls": calls} if calls else {})}

    def _result(self, call: Call, response: Response) -> Raw:
        content = f"Error: {response.error}" if response.error else as_text(response.result)
        name = {} if self._is_hosted else {"tool_name": call.name}
        return {"role": "tool", "content": content, "tool_call_id": call.id, **name}


@dataclass
class _Tools:
    """One trial's tools. It gets servers of its own, each started when it is first called."""

    toolbox: Toolbox
    fakes: Fakes
    env: dict[str, str]
    clock: Clock
    stack: AsyncExitStack
    connections: dict[int, Connection] = field(default_factory=dict)

    async def run(self, call: Call) -> Response:
        tools = self.toolbox.tools or {}
        if call.name not in tools:
            return Response(error=f"there is no tool named {call.name!r}")
        if not isinstance(call.args, dict):
            return Response(error="the arguments must be a JSON object")
        server = tools[call.name][1]
        if server is None or self.fakes.covers(call.name):
            return self.fakes.answer(call.name, call.args)
        if id(server) not in self.connections:
            with self.clock.paused():
                connecting = connect(server, self.toolbox.root, self.env)
                self.connections[id(server)] = await self.stack.enter_async_context(connecting)
        return await self.connections[id(server)].call(call.name, call.args)
