from anthropic import Anthropic
from shop import MODEL, SCHEMA, SPEC, SYSTEM, get_order_status

client = Anthropic()
TOOLS = [{**SPEC, "input_schema": SCHEMA}]
OPTIONS = {"model": MODEL, "system": SYSTEM, "max_tokens": 200, "extra_body": {"temperature": 0}}


def run(text):
    messages = [{"role": "user", "content": text}]
    for _ in range(3):
        with client.messages.stream(messages=messages, tools=TOOLS, **OPTIONS) as stream:
            reply = stream.get_final_message()
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": get_order_status(**block.input)}
            for block in reply.content
            if block.type == "tool_use"
        ]
        if not results:
            break
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    return "".join(block.text for block in reply.content if block.type == "text")
