from langchain.agents import create_agent
from langchain_ollama import ChatOllama


def get_order_status(order_id: int) -> str:
    """Find where an order is."""
    return f"order {order_id} shipped as TRK-88213"


agent = create_agent(ChatOllama(model="fake"), [get_order_status], system_prompt="You help customers.")


def run(text):
    return agent.invoke({"messages": [("user", text)]})["messages"][-1].content
