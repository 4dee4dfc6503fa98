from agent_framework import Agent
from agent_framework.openai import OpenAIChatClient
from shop import MODEL, SYSTEM, get_order_status

# This client speaks the Responses API. Ollama keeps no conversation, hence `store`.
agent = Agent(
    client=OpenAIChatClient(model=MODEL),
    instructions=SYSTEM,
    tools=[get_order_status],
    default_options={"temperature": 0, "store": False},
)


async def run(text):
    return (await agent.run(text)).text
