from agent_framework import Agent
from agent_framework.openai import OpenAIChatClient
from shop import MODEL, SYSTEM, get_order_status

# This client speaks the Responses API. It counts on the server to keep the conversation.
agent = Agent(
    client=OpenAIChatClient(model=MODEL),
    instructions=SYSTEM,
    tools=[get_order_status],
    default_options={"temperature": 0},
)


async def run(text):
    return (await agent.run(text)).text
