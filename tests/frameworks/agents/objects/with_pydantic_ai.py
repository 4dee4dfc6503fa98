from pydantic_ai import Agent, RunContext
from store import SYSTEM, Customer, get_order_status

agent = Agent("openai:fake", deps_type=Customer, tools=[get_order_status])


@agent.instructions
def instructions(context: RunContext[Customer]):
    return f"{SYSTEM} This is {context.deps.name}."
