from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_ollama import ChatOllama
from pydantic import BaseModel
from shop import MODEL, get_order_status


class Status(BaseModel):
    tracking: str


agent = create_agent(ChatOllama(model=MODEL), [get_order_status], response_format=ToolStrategy(Status))


def state(text):
    return agent.invoke({"messages": [("user", text)]})


def value(text):
    return state(text)["structured_response"]


def sentence(text):
    return f"It is on its way as {value(text).tracking}."
