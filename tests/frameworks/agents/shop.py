"""What the agents share: a prompt and one tool."""

import os

MODEL = os.environ["GATE_MODEL"]
SYSTEM = "You help the customers of a bookstore."
DESCRIPTION = "Find where an order is."
SCHEMA = {"type": "object", "properties": {"order_id": {"type": "integer"}}, "required": ["order_id"]}
SPEC = {"name": "get_order_status", "description": DESCRIPTION}


def get_order_status(order_id: int) -> str:
    """Find where an order is."""
    return f"order {order_id} shipped as TRK-88213"


def cancel_order(order_id: int) -> str:
    """Cancel an order.

    Args:
        order_id: The order's number.
    """
    return f"order {order_id} cancelled"
