from shop import MODEL, SYSTEM
from shop import get_order_status as look_up
from smolagents import OpenAIServerModel, ToolCallingAgent, tool


@tool
def get_order_status(order_id: int) -> str:
    """Find where an order is.

    Args:
        order_id: The order's number.
    """
    if order_id < 0:
        raise ValueError("no such order")
    return look_up(order_id)


def run(text):
    return ToolCallingAgent([get_order_status], OpenAIServerModel(MODEL), instructions=SYSTEM).run(text)
