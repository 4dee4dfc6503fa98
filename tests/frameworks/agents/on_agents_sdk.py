"""The OpenAI Agents SDK, with a guardrail. AGENT_URL sends the agent's own calls around the proxy."""

import os

from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    OpenAIResponsesModel,
    Runner,
    function_tool,
    input_guardrail,
    set_tracing_disabled,
)
from openai import AsyncOpenAI
from shop import MODEL, SYSTEM, cancel_order, get_order_status

set_tracing_disabled(True)


@input_guardrail(run_in_parallel=False)
async def on_topic(context, agent, text):
    verdict = await Runner.run(Agent("guard", instructions="Is this about a shop?", model=MODEL), text)
    return GuardrailFunctionOutput(None, tripwire_triggered=verdict.final_output == "no")


async def run(text):
    model = OpenAIResponsesModel(MODEL, AsyncOpenAI(base_url=os.environ.get("AGENT_URL")))
    tools = [function_tool(get_order_status), function_tool(cancel_order)]
    agent = Agent("shop", instructions=SYSTEM, model=model, tools=tools, input_guardrails=[on_topic])
    try:
        return await Runner.run(agent, text)
    except InputGuardrailTripwireTriggered:
        return "I can only help with the shop."
