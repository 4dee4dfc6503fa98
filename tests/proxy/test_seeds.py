from itertools import permutations

from gate.proxy.seeds import Seeds
from gate.trace.messages import Message, Tool
from gate.trace.traces import Prompt


def prompt(system, *said, tools=(), **options):
    roles = ["system", *["user", "assistant"] * len(said)]
    messages = [Message(role=role, content=text) for role, text in zip(roles, [system, *said], strict=False)]
    return Prompt(messages=messages, tools=[Tool(name=name) for name in tools], options=options)


def seeds_of(*prompts, trial=1):
    seeds = Seeds("case", trial)
    seeds.begin_turn(["Hello"])
    return [seeds.next(each, str) for each in prompts]


CALLS = [
    prompt("Help.", "Hello", tools=["look_up"]),
    prompt("Is it on topic?", "Hello", response_format={"title": "Topic"}),
    prompt("Is it safe?", "Hello", response_format={"title": "Safety"}),
    prompt("Grade it.", "Hello, document 1"),
    prompt("Grade it.", "Hello, document 2"),
]


def test_calls_keep_their_seeds_in_any_order_and_share_none():
    seeds = seeds_of(*CALLS)
    assert len({*seeds, *seeds_of(*CALLS, trial=2)}) == 10
    for order in permutations(range(5)):
        assert seeds_of(*(CALLS[at] for at in order)) == [seeds[at] for at in order]


def test_an_edit_to_instructions_or_tools_keeps_the_luck():
    assert seeds_of(prompt("Help well.", "Hello", tools=["find", "cancel"])) == seeds_of(CALLS[0])


def test_a_retry_and_a_next_step_have_luck_of_their_own():
    assert len({*seeds_of(CALLS[0], CALLS[0], prompt("Help.", "Hello", "Hi", tools=["look_up"]))}) == 3
