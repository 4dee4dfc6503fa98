"""Real MCP servers, through the official SDK."""

import asyncio
import logging
import os
import signal
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from gate.agents.headers import Headers
from gate.dataset.tools import McpServer, Response, ToolSpec, public
from gate.errors import BadInput, GateError, Outage
from gate.text import as_text, clip, last_error

if TYPE_CHECKING:
    from mcp import types

# Leads the paths in a command to the copy of the repository that it runs in.
Redirect = Callable[[str], str]
# `npx` and `uvx` download a server before they start it.
_START_SECONDS = 120
_MOST_PAGES = 1000
_LOG_BYTES = 4000
# Bad JSON, a bad request, no such method, and the range that MCP keeps for itself.
_PROTOCOL_CODES = (-32700, -32600, -32601, *range(-32099, -32019))
# How each server was last reached. Finding that out can take an old one ten seconds, and each trial connects.
_worked: dict[tuple[str, Path], str] = {}


class ServerDown(Outage):
    """An MCP server could not be started or reached, or does not keep to the protocol."""


@dataclass
class Connection:
    server: McpServer
    headers: Headers
    # Of the latest POST. The SDK reports a failed one as if the server had sent a JSON-RPC error.
    status: int = 200

    async def open(self, transport: Any, mode: str, stack: AsyncExitStack) -> None:
        from mcp import Client

        async with asyncio.timeout(_START_SECONDS):
            self.client = await stack.enter_async_context(Client(transport, mode=mode))

    async def tools(self) -> list[ToolSpec]:
        from mcp import MCPError, types

        tools: list[ToolSpec] = []
        cursor = None
        for _ in range(_MOST_PAGES):
            try:
                async with asyncio.timeout(_START_SECONDS):
                    page = await self.client.list_tools(cursor=cursor)
            except MCPError as error:
                # Some servers have tools and do not declare them, so each is asked.
                if error.code == types.METHOD_NOT_FOUND and self.client.server_capabilities.tools is None:
                    return tools
                raise
            tools += [
                ToolSpec(name=tool.name, description=tool.description or "", parameters=tool.input_schema)
                for tool in page.tools
            ]
            # An empty cursor is a cursor.
            if (cursor := page.next_cursor) is None:
                return tools
        raise ValueError(f"its list of tools has more than {_MOST_PAGES} pages")

    async def call(self, name: str, args: dict[str, Any]) -> Response:
        from mcp import MCPError, types

        try:
            result = await self.client.call_tool(name, args)
        except MCPError as error:
            # Where a tool raises, some SDKs answer with a failed result, and others with an error.
            raised = _answered(error) and self.status < 400 and error.code not in _PROTOCOL_CODES
            if not (raised or error.code == types.INVALID_PARAMS):
                raise
            return Response(error=self.headers.hide(error.message) or "the tool failed")
        parts = [_text(part) for part in result.content]
        if not parts and result.structured_content is not None:
            parts = [as_text(result.structured_content)]
        text = self.headers.hide("\n".join(parts))
        if result.is_error:
            return Response(error=text or "the tool failed")
        images = [
            part.model_dump(include={"type", "data", "mime_type"})
            for part in result.content
            if part.type == "image"
        ]
        return Response(result=[{"type": "text", "text": text}, *images] if images else text)

    def failure(self, cause: BaseException, logged: str) -> ServerDown:
        server, refused = self.server, _answered(cause) and self.status < 400
        late = isinstance(cause, TimeoutError)
        why = f"no answer in {_START_SECONDS} s" if late else str(cause) or type(cause).__name__
        if self.status >= 400:
            why = f"HTTP {self.status}: {why}"
        elif logged and not refused:
            why = f"{why}: {logged}"
        why = self.headers.hide(why.replace(server.url, public(server.url)) if server.url else why)
        if self.status in (401, 403):
            advice = "Check its `headers` in gate.toml."
        elif refused:
            advice = "If a tool needs sampling, roots or a user's input, give it a fake."
        else:
            advice = "Check the server and its `url`." if server.url else "Run the command to see why."
        state = "refused a request" if refused else "is down"
        return ServerDown(f"The MCP server {server.label} {state}: {clip(why, 400).rstrip('.')}. {advice}")


@asynccontextmanager
async def connect(
    server: McpServer, root: Path, env: Mapping[str, str], redirect: Redirect = str
) -> AsyncIterator[Connection]:
    """Whatever goes wrong with the server, at any time, comes out as `ServerDown`."""
    server = server.model_copy(update={"command": server.command and redirect(server.command)})
    if find_spec("mcp") is None:
        raise BadInput("MCP servers need the SDK. Install it beside the gate: pip install 'mcp>=2.4,<3'")
    # The SDK logs a traceback for what is reported here in a sentence.
    for name in ("mcp", "client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    # The SDK tries `server/discover`, then the handshake. Servers on early Python SDKs die of the first,
    # and before 2025-03-26 HTTP meant another transport.
    key, ways = (server.label, root), ["auto", "sse" if server.url else "legacy"]
    failures = []
    async with AsyncExitStack() as stack:
        for way in [_worked[key]] if key in _worked else ways:
            started = time.monotonic()
            try:
                connection = await stack.enter_async_context(_connect(server, way, root, env))
            except ServerDown as error:
                failures.append(error)
                if time.monotonic() - started >= _START_SECONDS:
                    break
            else:
                _worked[key] = way
                yield connection
                return
    raise failures[0]


async def list_tools(
    servers: list[McpServer], root: Path, env: Mapping[str, str], redirect: Redirect = str
) -> dict[str, tuple[ToolSpec, McpServer]]:
    found: dict[str, tuple[ToolSpec, McpServer]] = {}
    for server in servers:
        async with connect(server, root, env, redirect) as connection:
            tools = await connection.tools()
        for tool in tools:
            if tool.name in found:
                both = f"{found[tool.name][1].label} and {server.label}"
                raise BadInput(f"The MCP servers {both} both have a tool {tool.name!r}. Keep one of them.")
            found[tool.name] = tool, server
    return found


@asynccontextmanager
async def _connect(
    server: McpServer, way: str, root: Path, env: Mapping[str, str]
) -> AsyncIterator[Connection]:
    connection = Connection(server, Headers(server.headers, env))
    with tempfile.TemporaryFile("a+") as log:
        try:
            async with AsyncExitStack() as stack:
                if server.url:
                    transport = await _http(server.url, connection, way == "sse", stack)
                else:
                    transport = _stdio(server, root, env, log)
                await connection.open(transport, "auto" if way == "auto" else "legacy", stack)
                yield connection
        except Exception as error:
            cause = _first(error)
            raise cause if isinstance(cause, GateError) else connection.failure(cause, _logged(log)) from None
        finally:
            # The SDK stops the server, but not what a server that exits by itself leaves running.
            with suppress(OSError, ValueError):
                os.killpg(int(os.pread(log.fileno(), 20, 0).partition(b"\n")[0]), signal.SIGKILL)


async def _http(url: str, connection: Connection, sse: bool, stack: AsyncExitStack) -> Any:
    import httpx2
    from mcp.client.sse import sse_client
    from mcp.client.streamable_http import streamable_http_client

    async def note(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            connection.status = response.status_code

    http = httpx2.AsyncClient(
        headers=connection.headers.values,
        timeout=httpx2.Timeout(None, connect=10),
        event_hooks={"response": [note]},
        # HTTP_PROXY names another machine, whose loopback is not ours.
        mounts=dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]")),
    )
    if sse:
        return sse_client(url, httpx_client_factory=lambda *_, **__: http)
    return streamable_http_client(url, http_client=await stack.enter_async_context(http))


def _stdio(server: McpServer, root: Path, env: Mapping[str, str], log: Any) -> Any:
    from mcp.client.stdio import StdioServerParameters, stdio_client

    # The shell leads a new process group, and the first line of the log says which.
    script = f"echo $$ >&2\n{server.command}"
    return stdio_client(
        StdioServerParameters(command="/bin/sh", args=["-c", script], env=dict(env), cwd=root), log
    )


def _text(part: "types.ContentBlock") -> str:
    """The model reads text, and is told of anything else. It gets images too."""
    body = getattr(part, "resource", part)
    uri = f" {body.uri}" if hasattr(body, "uri") else ""
    return getattr(body, "text", f"[{part.type}{uri}]")


def _answered(error: BaseException) -> bool:
    """The SDK keeps the subclasses for a connection or session that was lost."""
    from mcp import MCPError

    return type(error) is MCPError


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _logged(log: IO[str]) -> str:
    start = max(0, os.fstat(log.fileno()).st_size - _LOG_BYTES)
    return last_error(os.pread(log.fileno(), _LOG_BYTES, start).decode(errors="replace").partition("\n")[2])
