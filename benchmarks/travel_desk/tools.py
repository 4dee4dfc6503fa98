TOOLS = {
    "weather": ("Get today's weather in a city.", {"city": "string"}, {"sky": "rain", "celsius": 14}),
    "flight_status": ("See whether a flight is on time.", {"flight": "string"}, {"delay_minutes": 35}),
    "reserve_taxi": ("Send a taxi to a hotel.", {"hotel": "string", "seats": "integer"}, {"plate": "KL-204"}),
    "show_booking": (
        "Show the details of a booking.",
        {"booking": "integer"},
        {"hotel": "Alba", "nights": 3},
    ),
    "refund_booking": ("Give a booking's money back.", {"booking": "integer"}, {"refunded_euros": 420}),
}
SCHEMAS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": description,
            "parameters": {
                "type": "object",
                "properties": {key: {"type": kind} for key, kind in parameters.items()},
                "required": list(parameters),
            },
        },
    }
    for name, (description, parameters, _) in TOOLS.items()
]


def use(name, arguments):
    if name not in TOOLS or arguments.keys() != TOOLS[name][1].keys():
        return {"error": "no such call"}
    return TOOLS[name][2]
