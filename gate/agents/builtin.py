"""The built-in agent: a tool loop described in gate.toml. It reaches its model through the proxy."""

import asyncio
from collections.abc import Set
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from gate.agents.base import Agent, Ending, by_deadline, failed
from gate.agents.dialogue import Dialogue
from gate.agents.fakes import Fakes, FakeUnused, NoFixture
from gate.agents.mcp import Connection, ServerDown, connect, list_tools
from gate.agents.workspace import Workspace
from gate.dataset.cases import Case
from gate.dataset.settings import Builtin, Conversation, Settings
from gate.dataset.tools import McpServer, Response, ToolSpec
from gate.proxy.session import Session
from gate.store.decoding import load_json
from gate.text import as_text, clip, count, suggest
from gate.trace.dialects.base import reply_of
from gate.trace.fields import Raw
from gate.trace.messages import Call, Message
from gate.trace.reader import read_messages
from gate.trace.writer import can_send, write_message


@dataclass
class Toolbox:
    """The tools of one side. Its lanes share it, so that the servers are asked for them once."""

    settings: Settings
    # Each with the server that runs it, unless it is a fake.
    tools: dict[str, tuple[ToolSpec, McpServer | None]] | None = None
    _listing: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def fill(self, copy: Workspace, env: dict[str, str]) -> None:
        async with self._listing:
            if self.tools is None:
                faked = {tool.name: (tool, None) for tool in self.settings.tools}
                self.tools = {**(faked or await list_tools(self.settings.mcp, copy.root, env, copy.redirect))}


class BuiltinAgent(Agent):
    def __init__(
        self, toolbox: Toolbox, model: str | None, proxy: str, env: dict[str, str], copy: Workspace
    ) -> None:
        self._copy = copy
        self._toolbox, self._model, self._env = toolbox, model, env
        self._settings = toolbox.settings
        self._spec = self._settings.builtin or Builtin()
        # Only Ollama's own API takes options such as num_ctx.
        self._is_hosted = self._settings.builtin_is_hosted
        self._url = proxy + ("/v1/chat/completions" if self._is_hosted else "/api/chat")

    @property
    def started(self) -> bool:
        return self._toolbox.tools is not None

    async def start(self) -> None:
        await self._toolbox.fill(self._copy, self._env)

    def style(self, case: Case) -> Conversation | None:
        return "messages"

    def check_fakes(self, tools: Set[str]) -> None:
        own = self._toolbox.tools or {}
        if (unknown := tools - own.keys()) and any(server for _, server in own.values()):
            tool = min(unknown)
            raise FakeUnused(
                f"There is a fake for {tool!r}, but no MCP server has that tool{suggest(tool, own)}. "
                "Correct its name, or the real tool would run.",
                tool,
            )

    async def ask(self, dialogue: Dialogue, fakes: Fakes, env: dict[str, str]) -> Ending:
        work = self._converse(dialogue, fakes, self._env | env)
        return await by_deadline(work, dialogue.session, self._settings.timeout)

    async def _converse(self, dialogue: Dialogue, fakes: Fakes, env: dict[str, str]) -> Ending:
        session, ending = dialogue.session, Ending()
        try:
            # Starting and stopping a server is not the agent's time.
            async with AsyncExitStack() as stopping, AsyncExitStack() as stack:
                http = await stack.enter_async_context(aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()))
                tools = _Tools(self._toolbox, self._copy, fakes, env, session, stack)
                while not ending.error and await dialogue.goes_on():
                    ending = await self._turn(http, dialogue, tools)
                stopping.enter_context(session.paused())
        except ServerDown as error:
            return failed("mcp_server", str(error), blameless=True)
        return ending

    async def _turn(self, http: aiohttp.ClientSession, dialogue: Dialogue, tools: "_Tools") -> Ending:
        dialogue.say()
        # The system prompt under test takes the place of one that was recorded with the input.
        system = [Message(role="system", content=self._spec.system)] if self._spec.system else []
        given = read_messages(dialogue.messages, whole=True)
        new = [*system, *(each for each in given if not (system and each.role in ("system", "developer")))]
        messages: list[Raw] = []
        for _ in range(self._spec.max_turns):
            if lost := self._unsendable(new):
                return failed(
                    "attachment", f"the built-in agent cannot give its model {lost}", blameless=True
                )
            dialogue.session.needs_vision |= any(each.media for each in new)
            messages += (write_message(each, native=not self._is_hosted) for each in new)
            async with http.post(self._url, json=self._body(messages)) as response:
                data = await response.read()
            try:
                body = load_json(data)
                reply = (body["choices"][0] if self._is_hosted else body)["message"]
            except (ValueError, LookupError, TypeError):
                return failed("crash", f"the model refused the request: {data.decode(errors='replace')}")
            messages.append(reply := {"role": "assistant", "content": "", **reply})
            if not (calls := reply_of([reply]).asked):
                dialogue.hear(messages)
                return Ending()
            try:
                new = self._results([(call, await tools.run(call)) for call in calls])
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

    def _unsendable(self, messages: list[Message]) -> str | None:
        media = [
            url for each in messages for url in each.media or [] if not can_send(url, not self._is_hosted)
        ]
        lost = [*media, *(kind for each in messages for kind in each.unknown or [])]
        return f"a part of a message ({clip(lost[0], 60)}). Give images as data URLs" if lost else None

    def _results(self, answered: list[tuple[Call, Response]]) -> list[Message]:
        results = []
        for call, response in answered:
            [read] = read_messages([{"role": "tool", "content": response.result}], whole=True)
            content = read.content if read.media else as_text(response.result)
            about = {"call_id": call.id, "name": None if self._is_hosted else call.name}
            content = f"Error: {response.error}" if response.error else content
            results.append(read.model_copy(update={**about, "content": content}))
        if not (self._is_hosted and (media := [url for result in results for url in result.media or []])):
            return results
        # OpenAI takes images only from the user.
        plain = [result.model_copy(update={"media": None}) for result in results]
        return [*plain, Message(role="user", content="Tool result images:", media=media)]


@dataclass
class _Tools:
    """One trial's tools. It gets servers of its own, each started when it is first called."""

    toolbox: Toolbox
    copy: Workspace
    fakes: Fakes
    env: dict[str, str]
    session: Session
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
            with self.session.paused():
                connecting = connect(server, self.copy.root, self.env, self.copy.redirect)
                self.connections[id(server)] = await self.stack.enter_async_context(connecting)
        return await self.connections[id(server)].call(call.name, call.args)
