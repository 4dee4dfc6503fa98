"""smolagents' CodeAgent, whose model calls tools from Python code."""

from on_smolagents import get_order_status
from shop import MODEL, cancel_order
from smolagents import CodeAgent, OpenAIServerModel, tool


def run(text):
    return CodeAgent([get_order_status, tool(cancel_order)], OpenAIServerModel(MODEL), max_steps=4).run(text)
