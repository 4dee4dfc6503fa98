"""An MCP server on the 1.x SDK, which needs the handshake. It answers with an embedded resource."""

from mcp.server.fastmcp import Context, FastMCP
from mcp.types import EmbeddedResource, TextResourceContents

server = FastMCP("orders")


@server.tool()
async def get_order_status(order_id: int, context: Context):
    """Find where an order is."""
    await context.info("looking")
    await context.session.send_ping()
    text = f"order {order_id} shipped as TRK-88213"
    return EmbeddedResource(type="resource", resource=TextResourceContents(uri="orders://1", text=text))


server.run()
