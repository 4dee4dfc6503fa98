import os

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

from google.adk.agents import Agent
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from pydantic import BaseModel
from shop import MODEL, SYSTEM, get_order_status


class Status(BaseModel):
    tracking: str


def agent(name, **more):
    return Agent(name=name, model=LiteLlm(f"ollama_chat/{MODEL}"), instruction=SYSTEM, **more)


async def ask(root, text):
    events = await InMemoryRunner(root).run_debug(text, quiet=True)
    return events[-1].content.parts[0].text


async def structured(text):
    return await ask(agent("orders", tools=[get_order_status], output_schema=Status), text)


async def handoff(text):
    return await ask(agent("desk", sub_agents=[agent("orders", tools=[get_order_status])]), text)
