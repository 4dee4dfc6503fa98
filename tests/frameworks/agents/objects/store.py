"""What the agents share. None of them knows of the gate."""

import os
from dataclasses import dataclass
from pathlib import Path

SYSTEM = "You help the customers of a bookstore."


@dataclass
class Customer:
    name: str


def look_up(order_id):
    with Path(os.environ["REAL_CALLS"]).open("a") as log:
        log.write(f"{order_id}\n")
    return f"order {order_id} shipped as TRK-88213"


def get_order_status(order_id: int) -> str:
    """Find where an order is.

    Args:
        order_id: The order's number.
    """
    return look_up(order_id)
