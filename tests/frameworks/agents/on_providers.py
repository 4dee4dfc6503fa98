"""Each provider's own SDK. The input names one, and says whether to stream."""

import os

import anthropic
import boto3
import openai
from botocore.config import Config
from google import genai
from shop import DESCRIPTION, SCHEMA, get_order_status

ASKED = "Where is my order 1043?"
FUNCTION = {"name": "get_order_status", "description": DESCRIPTION, "parameters": SCHEMA}


def completions(client, stream):
    def ask(messages):
        given = {
            "model": "gpt-4o",
            "messages": messages,
            "tools": [{"type": "function", "function": FUNCTION}],
        }
        if not stream:
            return client.chat.completions.create(**given).choices[0].message
        deltas = [chunk.choices[0].delta for chunk in client.chat.completions.create(**given, stream=True)]
        calls = [made for delta in deltas for made in delta.tool_calls or []]
        return deltas[0].model_copy(
            update={"content": "".join(d.content or "" for d in deltas), "tool_calls": calls}
        )

    first = ask(messages := [{"role": "user", "content": ASKED}])
    result = {"role": "tool", "tool_call_id": first.tool_calls[0].id, "content": get_order_status(1043)}
    return ask([*messages, first.model_dump(exclude_none=True), result]).content


def on_openai(stream):
    return completions(openai.OpenAI(), stream)


def on_azure(stream):
    return completions(openai.AzureOpenAI(api_version="2024-10-21"), stream)


def on_responses(stream):
    client = openai.OpenAI()

    def ask(**given):
        given |= {"model": "gpt-4o", "tools": [{"type": "function", **FUNCTION}], "background": True}
        if stream:
            return list(client.responses.create(**given, stream=True))[-1].response
        return client.responses.retrieve(client.responses.create(**given).id)

    first = ask(input=ASKED)
    result = {
        "type": "function_call_output",
        "call_id": first.output[0].call_id,
        "output": get_order_status(1043),
    }
    return ask(input=[result], previous_response_id=first.id).output_text


def on_anthropic(stream):
    client = anthropic.Anthropic()

    def ask(messages):
        tools = [{"name": "get_order_status", "description": DESCRIPTION, "input_schema": SCHEMA}]
        given = {"model": "claude-x", "max_tokens": 99, "messages": messages, "tools": tools}
        if not stream:
            return client.messages.create(**given).content[0]
        with client.messages.stream(**given) as events:
            return events.get_final_message().content[0]

    first = ask(messages := [{"role": "user", "content": ASKED}])
    result = {"type": "tool_result", "tool_use_id": first.id, "content": get_order_status(1043)}
    return ask(
        [*messages, {"role": "assistant", "content": [first]}, {"role": "user", "content": [result]}]
    ).text


def on_gemini(stream):
    with genai.Client() as client:
        chat = client.chats.create(model="gemini-2.5-flash", config={"tools": [get_order_status]})
        chunks = chat.send_message_stream(ASKED) if stream else [chat.send_message(ASKED)]
        return "".join(chunk.text or "" for chunk in chunks)


def on_bedrock(stream):
    keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b", "region_name": "us-east-1"}
    once = Config(retries={"total_max_attempts": 1})
    client = boto3.client("bedrock-runtime", endpoint_url=os.environ["BEDROCK_URL"], config=once, **keys)
    return str(client.converse(modelId="m", messages=[{"role": "user", "content": [{"text": ASKED}]}]))


def run(text):
    name, _, stream = text.partition(" ")
    try:
        return globals()[f"on_{name}"](bool(stream))
    except Exception as error:
        return f"Sorry: {type(error).__name__}"
