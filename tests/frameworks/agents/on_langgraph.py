from langchain_ollama import ChatOllama
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from shop import MODEL, SYSTEM, get_order_status

model = ChatOllama(model=MODEL, temperature=0).bind_tools([get_order_status])

builder = StateGraph(MessagesState)
builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
builder.add_node("tools", ToolNode([get_order_status]))
builder.add_edge(START, "model")
builder.add_conditional_edges("model", tools_condition)
builder.add_edge("tools", "model")
graph = builder.compile()


def run(text):
    state = graph.invoke({"messages": [("system", SYSTEM), ("user", text)]}, {"recursion_limit": 6})
    return state["messages"][-1].content
