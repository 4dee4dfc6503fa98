"""With the `ollama/` prefix, LiteLLM puts the tools into the prompt and reads calls from the model's text."""

import json
import os

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import litellm
from shop import MODEL, SCHEMA, SYSTEM, cancel_order, get_order_status

TOOLS = {tool.__name__: tool for tool in (get_order_status, cancel_order)}
SPECS = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in TOOLS]


def run(text):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]
    while (
        reply := litellm.completion(f"ollama/{MODEL}", messages, tools=SPECS).choices[0].message
    ).tool_calls:
        messages.append(reply.model_dump())
        for call in reply.tool_calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return reply.content
