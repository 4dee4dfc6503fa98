from google.adk import Agent
from store import SYSTEM, get_order_status

agent = Agent(
    name="shop", model="gemini-2.5-flash", instruction=SYSTEM + " This is {name}.", tools=[get_order_status]
)
