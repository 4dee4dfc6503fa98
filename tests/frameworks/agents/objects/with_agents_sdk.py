from agents import Agent, GuardrailFunctionOutput, RunContextWrapper, function_tool, input_guardrail
from store import SYSTEM, Customer, get_order_status


def instructions(context: RunContextWrapper[Customer], agent):
    return f"{SYSTEM} This is {context.context.name}."


@input_guardrail(run_in_parallel=False)
def on_topic(context, agent, items):
    return GuardrailFunctionOutput(None, tripwire_triggered="poem" in str(items))


tools = [function_tool(get_order_status)]
agent = Agent("shop", instructions=instructions, model="fake", tools=tools, input_guardrails=[on_topic])
