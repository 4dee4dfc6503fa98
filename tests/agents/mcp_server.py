"""A real MCP server, made with the official SDK. With a transport and a port it speaks HTTP."""

import os
import subprocess
import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("orders")
looked_up = []


@server.tool()
def get_order_status(order_id: int) -> str:
    """Find where an order is."""
    looked_up.append(order_id)
    if order_id == 500:
        os._exit(1)
    if order_id == 404:
        raise ToolError("no such order")
    return f"order {order_id} shipped as TRK-88213 (lookup {len(looked_up)})"


if sys.argv[1:]:
    server.run(sys.argv[1], host="127.0.0.1", port=int(sys.argv[2]))
else:
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with Path("PIDS").open("a") as pids:
        print(os.getpid(), subprocess.Popen(["sleep", "300"], **quiet).pid, file=pids)
    server.run()
