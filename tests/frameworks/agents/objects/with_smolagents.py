from smolagents import OpenAIServerModel, ToolCallingAgent, tool
from store import SYSTEM, get_order_status

agent = ToolCallingAgent([tool(get_order_status)], OpenAIServerModel("fake"), instructions=SYSTEM)
