"""Works out a refund. The model reads the request, and code does the sums."""

import ollama
from pydantic import BaseModel

PRICES = {"mug": 8.5, "teapot": 24.99, "kettle": 39.0}
TAX_RATE = 0.08
PROMPT = "Give the order number, the product and the quantity that the customer is returning, as JSON."


class Return(BaseModel):
    order_id: int
    product: str
    quantity: int


def run(request: str) -> dict:
    schema = Return.model_json_schema()
    schema["properties"]["product"]["enum"] = list(PRICES)
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": request}]
    reply = ollama.chat(
        "smollm2-tools", messages, format=schema, options={"temperature": 0.1, "num_predict": 80}
    )
    wanted = Return.model_validate_json(reply.message.content)
    item = {"sku": wanted.product, "quantity": wanted.quantity, "unit_price": PRICES[wanted.product]}
    subtotal = round(wanted.quantity * item["unit_price"], 2)
    tax = round(subtotal * TAX_RATE, 2)
    return {
        "order_id": wanted.order_id,
        "items": [item],
        "subtotal": subtotal,
        "tax": tax,
        "total": round(subtotal + tax, 2),
    }
