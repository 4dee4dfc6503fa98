from agents import Agent, Runner, function_tool, set_tracing_disabled

set_tracing_disabled(True)


@function_tool
def get_order_status(order_id: int) -> str:
    """Find where an order is."""
    return f"order {order_id} shipped as TRK-88213"


agent = Agent("shop", instructions="You help customers.", model="fake", tools=[get_order_status])


def run(text):
    return Runner.run_sync(agent, text).final_output
