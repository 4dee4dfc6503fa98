import json

from openai import OpenAI
from shop import MODEL, SCHEMA, SPEC, SYSTEM, get_order_status

client = OpenAI()
TOOLS = [{"type": "function", "function": {**SPEC, "parameters": SCHEMA}}]


def run(text):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]
    for _ in range(3):
        done = client.chat.completions.create(model=MODEL, messages=messages, tools=TOOLS, temperature=0)
        reply = done.choices[0].message
        if not reply.tool_calls:
            break
        messages.append(reply)
        for call in reply.tool_calls:
            result = get_order_status(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "content": result, "tool_call_id": call.id})
    return reply.content
