import ollama
from shop import MODEL, SYSTEM, get_order_status


def run(text):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]
    for _ in range(3):
        reply = ollama.chat(MODEL, messages, tools=[get_order_status], options={"temperature": 0}).message
        if not reply.tool_calls:
            break
        messages.append(reply)
        for call in reply.tool_calls:
            result = get_order_status(**call.function.arguments)
            messages.append({"role": "tool", "content": result, "tool_name": call.function.name})
    return reply.content
