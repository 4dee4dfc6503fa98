"""An agent with next to no work of its own, so that the harness is what gets timed."""

import ollama

PARAMETERS = {"type": "object", "properties": {"order_id": {"type": "integer"}}, "required": ["order_id"]}
TOOL = {"name": "get_order_status", "description": "Look up where an order is.", "parameters": PARAMETERS}


def run(question):
    messages = [
        {"role": "system", "content": "You help a shop's customers."},
        {"role": "user", "content": question},
    ]
    while True:
        reply = ollama.chat("smollm2-tools", messages, tools=[{"type": "function", "function": TOOL}]).message
        if not reply.tool_calls:
            return reply.content
        messages += [reply, {"role": "tool", "content": "Shipped as TRK-88213."}]
