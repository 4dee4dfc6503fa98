from crewai import Agent, Crew, Task
from crewai.tools import BaseTool, tool
from store import SYSTEM, get_order_status, look_up


class Status(BaseTool):
    name: str = "Get order status"
    description: str = "Find where an order is."

    def _run(self, order_id: int) -> str:
        return look_up(order_id)


def clerk(status):
    return Agent(role="Clerk", goal=SYSTEM, backstory="This is {name}.", llm="gpt-4o", tools=[status])


def crew(status):
    own = clerk(status)
    return Crew(agents=[own], tasks=[Task(description="{question}", expected_output="An answer", agent=own)])


agent = crew(tool(get_order_status))


def make():
    return crew(Status())
