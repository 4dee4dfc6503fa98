import threading
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class State(TypedDict):
    question: str
    plan: str
    lock: Any
    answer: str


def prepare(state):
    return {"lock": threading.Lock()}


def confirm(state):
    return {"answer": f"{state['plan']}: {state['question']}, {interrupt('Are you sure?')}"}


agent = StateGraph(State).add_sequence([prepare, confirm]).add_edge(START, "prepare").compile()
