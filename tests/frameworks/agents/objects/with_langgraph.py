import sqlite3

from langchain_ollama import ChatOllama
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.runtime import Runtime
from store import SYSTEM, Customer, get_order_status

model = ChatOllama(model="fake", base_url="http://localhost:11434").bind_tools([get_order_status])
# It works only in the thread that made it.
database = sqlite3.connect(":memory:")


def prompt(state, runtime):
    return [("system", f"{SYSTEM} This is {runtime.context.name}."), *state["messages"]]


def think(state: MessagesState, runtime: Runtime[Customer]):
    database.execute("select 1")
    return {"messages": [model.invoke(prompt(state, runtime))]}


def build(node):
    builder = StateGraph(MessagesState, context_schema=Customer)
    builder.add_node("think", node).add_node("tools", ToolNode([get_order_status]))
    builder.add_edge(START, "think").add_edge("tools", "think")
    return builder.add_conditional_edges("think", tools_condition).compile()


agent = build(think)


async def make_graph(config):
    async def think_async(state: MessagesState, runtime: Runtime[Customer]):
        return {"messages": [await model.ainvoke(prompt(state, runtime))]}

    return build(think_async)
