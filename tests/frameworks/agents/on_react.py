"""LangChain's ReAct agent, whose model writes each call as an Action."""

from langchain_classic.agents import AgentType, initialize_agent
from langchain_core.tools import tool
from langchain_ollama import ChatOllama
from shop import MODEL, cancel_order, get_order_status

TOOLS = [tool(get_order_status), tool(cancel_order)]


def run(text):
    return initialize_agent(TOOLS, ChatOllama(model=MODEL), AgentType.ZERO_SHOT_REACT_DESCRIPTION).run(text)


def structured(text):
    kind = AgentType.STRUCTURED_CHAT_ZERO_SHOT_REACT_DESCRIPTION
    return initialize_agent(TOOLS, ChatOllama(model=MODEL), kind).run(text)
