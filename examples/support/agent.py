"""A support agent. One tool's description is too vague, which docs/production.md finds and fixes."""

import ollama

from gate import fake

PROMPT = "You help a shop's customers. Use only the tools that you have."
NUMBER = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}
DESCRIPTIONS = {
    "cancel_order": "Cancel an order.",
    "end_plan": "Account settings.",
}


@fake
def cancel_order(number: int) -> str:
    return "Cancelled." if number in (58, 64) else f"Error: {number} was not found."


@fake
def end_plan(number: int) -> str:
    return "Cancelled." if number in (12, 31, 47) else f"Error: {number} was not found."


TOOLS = {"cancel_order": cancel_order, "end_plan": end_plan}


def run(text: str) -> str:
    specs = [{"name": name, "description": says, "parameters": NUMBER} for name, says in DESCRIPTIONS.items()]
    tools = [{"type": "function", "function": spec} for spec in specs]
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": text}]
    for _ in range(3):
        reply = ollama.chat(
            "smollm2-tools", messages, tools=tools, options={"temperature": 0, "num_predict": 40}
        )
        if not reply.message.tool_calls:
            break
        messages.append(reply.message)
        for call in reply.message.tool_calls:
            name, number = call.function.name, call.function.arguments.get("number")
            messages.append({"role": "tool", "tool_name": name, "content": TOOLS[name](number)})
    return reply.message.content
