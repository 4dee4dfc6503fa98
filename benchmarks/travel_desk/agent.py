"""A travel desk. It shares no tool and no case with the demo, and the gate was not tuned on it."""

import json

import ollama
from tools import SCHEMAS, use

PROMPT = "You work at a travel desk. Look facts up with the tools, and never guess."
OPTIONS = {"temperature": 0.2, "num_predict": 100}


def run(request):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": request}]
    while len(messages) < 8:
        said = ollama.chat("smollm2-tools", messages, tools=SCHEMAS, options=OPTIONS).message
        if not said.tool_calls:
            return said.content
        messages.append(said)
        for function in (call.function for call in said.tool_calls):
            result = json.dumps(use(function.name, function.arguments))
            messages.append({"role": "tool", "tool_name": function.name, "content": result})
    return "Please ask a colleague."
