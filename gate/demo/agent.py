"""A bookstore assistant. It is an ordinary Ollama client, with no code for testing in it."""

import json
from collections.abc import Mapping
from typing import Any

import ollama
from tools import TOOLS  # type: ignore[import-not-found]

MODEL = "smollm2-tools"
PROMPT = "You are a bookstore's assistant. Use the tools to help the customer."
OPTIONS = {"temperature": 0.2, "num_predict": 80}
MAX_TURNS = 4


def run(question: str) -> str:
    messages: list[Any] = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
    for _ in range(MAX_TURNS):
        reply = ollama.chat(MODEL, messages, tools=TOOLS, options=OPTIONS).message
        if not reply.tool_calls:
            return reply.content or ""
        messages.append(reply)
        for call in reply.tool_calls:
            result = use_tool(call.function.name, call.function.arguments)
            messages.append({"role": "tool", "tool_name": call.function.name, "content": json.dumps(result)})
    return "Sorry, I could not finish that."


def use_tool(name: str, arguments: Mapping[str, Any]) -> object:
    tools: dict[str, Any] = {tool.__name__: tool for tool in TOOLS}
    try:
        return tools[name](**arguments)
    except KeyError as error:
        return {"error": f"{error} was not found."}
    except (TypeError, ValueError) as error:
        return {"error": str(error)}
