"""Real MCP servers, through the official SDK."""

import asyncio
import logging
import os
import signal
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from gate.errors import BadInput, GateError, Outage
from gate.records.text import as_text, clip
from gate.records.tools import McpServer, Response, ToolSpec, public
from gate.replay.headers import Headers

if TYPE_CHECKING:
    from mcp import Client

# `npx` and `uvx` download a server before they start it.
_START_SECONDS = 120
_MOST_PAGES = 1000


class ServerDown(Outage):
    """An MCP server could not be started or reached."""


@dataclass(frozen=True)
class Connection:
    client: "Client"
    headers: Headers

    async def tools(self) -> list[ToolSpec]:
        tools: list[ToolSpec] = []
        cursor = None
        for _ in range(_MOST_PAGES):
            async with asyncio.timeout(_START_SECONDS):
                page = await self.client.list_tools(cursor=cursor)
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
            # The call was wrong, and the model may put it right. Any other error is the server's.
            if error.code != types.INVALID_PARAMS:
                raise
            return Response(error=self.headers.hide(error.message) or "invalid arguments")
        parts = [getattr(part, "text", f"[{part.type}]") for part in result.content]
        text = self.headers.hide("\n".join(parts) if parts else as_text(result.structured_content or ""))
        return Response(error=text or "the tool failed") if result.is_error else Response(result=text)


@asynccontextmanager
async def connect(server: McpServer, root: Path, env: Mapping[str, str]) -> AsyncIterator[Connection]:
    """Whatever goes wrong with the server, at any time, comes out as `ServerDown`."""
    if find_spec("mcp") is None:
        raise BadInput("MCP servers need the SDK. Install it beside the gate: pip install 'mcp>=2.4,<3'")
    from mcp import Client

    # The SDK logs a traceback for what is reported here in a sentence.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    headers = Headers(server.headers, env)
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        try:
            async with AsyncExitStack() as stack:
                transport = await _transport(server, root, env, headers, log, stack)
                async with asyncio.timeout(_START_SECONDS):
                    client = await stack.enter_async_context(Client(transport))
                yield Connection(client, headers)
        except Exception as error:
            cause = _first(error)
            if isinstance(cause, GateError):
                raise cause from None
            why = ": ".join([str(cause) or type(cause).__name__, *_lines(log)[1:][-1:]])
            why = headers.hide(why.replace(server.url, public(server.url)) if server.url else why)
            raise ServerDown(f"The MCP server {server.label} is down: {clip(why, 400)}") from None
        finally:
            # The SDK stops the server, but not what a server that exits by itself leaves running.
            with suppress(OSError, IndexError, ValueError):
                os.killpg(int(_lines(log)[0]), signal.SIGKILL)


async def list_tools(
    servers: list[McpServer], root: Path, env: Mapping[str, str]
) -> dict[str, tuple[ToolSpec, McpServer]]:
    found: dict[str, tuple[ToolSpec, McpServer]] = {}
    for server in servers:
        async with connect(server, root, env) as connection:
            tools = await connection.tools()
        for tool in tools:
            if tool.name in found:
                both = f"{found[tool.name][1].label} and {server.label}"
                raise BadInput(f"The MCP servers {both} both have a tool {tool.name!r}. Keep one of them.")
            found[tool.name] = tool, server
    return found


async def _transport(
    server: McpServer, root: Path, env: Mapping[str, str], headers: Headers, log: Any, stack: AsyncExitStack
) -> Any:
    import httpx2
    from mcp.client.stdio import StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client

    if server.url:
        http = httpx2.AsyncClient(headers=headers.values, timeout=httpx2.Timeout(None, connect=10))
        return streamable_http_client(server.url, http_client=await stack.enter_async_context(http))
    # The shell leads a new process group, and the first line of the log says which.
    script = f"echo $$ >&2\n{server.command}"
    return stdio_client(
        StdioServerParameters(command="/bin/sh", args=["-c", script], env=dict(env), cwd=root), log
    )


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _lines(log: IO[str]) -> list[str]:
    log.seek(0)
    return [line.strip() for line in log if line.strip()]
