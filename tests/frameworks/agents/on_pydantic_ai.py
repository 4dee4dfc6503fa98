from pydantic_ai import Agent
from shop import MODEL, SYSTEM, get_order_status

agent = Agent(
    f"ollama:{MODEL}", instructions=SYSTEM, tools=[get_order_status], model_settings={"temperature": 0}
)


def run(text):
    return agent.run_sync(text).output
