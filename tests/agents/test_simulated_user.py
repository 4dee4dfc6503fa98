"""A case whose user is played by rules or by a model."""

import pytest

from gate.dataset.settings import Settings
from gate.proxy.targets import unmoved
from tests.fakes.ollama import Raw, seed_of

AGENT = """
import json, os, re, sys, urllib.request
from gate import fake

ASKS, OFFSET = False, 0

@fake
def cancel_order(order_id):
    return "cancelled"

def run(messages):
    numbers = re.findall(r"\\d+", " ".join(m["content"] for m in messages if m["role"] == "user"))
    if not numbers:
        return "Which order?"
    if ASKS and not messages[-1]["content"].startswith("Yes"):
        return "Please CONFIRM."
    return f"It is {cancel_order(int(numbers[0]) + OFFSET)}."
"""
CANCELLED = {"scorer": "tool_calls", "calls": [{"name": "cancel_order", "args": {"order_id": 1057}}]}
RULES = {"replies": [{"when": "which order", "say": "It is 1057."}, {"when": "confirm", "say": "Yes."}]}
PLAYED = {"goal": "Have your order cancelled.", "facts": {"order": 1057}}


def customer(body):
    heard = body["messages"][-1]["content"]
    script = {"Hello": "Cancel my order.", "Which": "Number 1057.", "CONFIRM": "Yes, do."}
    return next((said for cue, said in script.items() if cue in heard), "[DONE]")


@pytest.fixture
def run(project, ollama):
    project.write("agent.py", AGENT)
    project.write("gate.toml", 'agent = "agent:run"\nuser_model = "fake"\n')
    ollama.script = customer

    def run(user, *flags, input="Cancel my order."):
        fakes = [{"tool": "cancel_order", "result": "cancelled"}]
        project.dataset({"id": "a", "input": input, "user": user, "checks": [CANCELLED], "fakes": fakes})
        return project.run(*flags)

    return run


def said(ran):
    return [turn["input"] for turn in ran.trials[0]["trace"]["turns"]]


@pytest.mark.parametrize("user", [RULES, PLAYED])
def test_an_agent_may_ask_for_confirmation_or_not_but_must_cancel_the_right_order(project, run, user):
    direct = run(user)
    assert (direct.code, len(said(direct))) == (0, 2), direct.output
    project.edit("agent.py", "False, 0", "True, 0")
    careful = run(user)
    assert (careful.code, len(said(careful))) == (0, 3), careful.output
    project.edit("agent.py", "True, 0", "True, 1")
    wrong = run(user)
    assert wrong.code == 1 and "order_id=1058" in wrong.stdout


def test_the_users_calls_are_seeded_and_cached_and_not_the_agents(ollama, run):
    ran = run(PLAYED, "--runs", "3", input=None)
    assert said(ran) == ["Cancel my order.", "Number 1057."]
    assert [step["kind"] for step in ran.trials[0]["trace"]["steps"]] == ["tool"]
    assert (
        len({*map(seed_of, ollama.requests)})
        == len(ollama.requests)
        == ran.result["cost"]["model_calls"]
        == 9
    )
    assert run(PLAYED, "--runs", "3", input=None).result["cost"]["model_calls"] == 0


@pytest.mark.parametrize("reply", [Raw(401, '{"error": "no"}'), "", "It is order 4711."])
def test_the_users_fault_is_not_the_agents(ollama, run, reply):
    ollama.script = lambda _: reply
    ran = run(PLAYED, "--runs", "1")
    assert (ran.code, ran.cases["a"]["example"]["category"]) == (3, "simulated_user")


def test_the_turn_limit_ends_a_conversation_and_a_command_takes_part_too(project, run):
    project.write("gate.toml", "agent_cmd = 'echo Which order?'\n")
    project.dataset(
        {
            "id": "a",
            "input": "Hi",
            "user": {**RULES, "max_turns": 3},
            "checks": [{"scorer": "contains", "value": "Which"}],
        }
    )
    assert said(project.run()) == ["Hi", "It is 1057.", "It is 1057."]


def test_a_change_cannot_swap_in_an_easier_user(project, ollama, run):
    ollama.models["easy:latest"] = "e" * 64
    run(PLAYED)
    project.commit()
    project.edit("gate.toml", '"fake"', '"easy"')
    ran = run(PLAYED, "--base", "HEAD", "--no-cache")
    assert {body["model"] for body in ollama.requests} == {"fake"}
    assert "user_model changes from fake to easy" in ran.report


@pytest.mark.parametrize(
    ("name", "declared", "meant"),
    [("u", ["u=hard"], "u-base=hard"), ("u", [], "u-base=u"), ("gpt-4o", [], "openai:gpt-4o")],
)
def test_nor_can_it_give_the_users_name_to_another_model(name, declared, meant):
    assert unmoved(name, Settings(model=declared), Settings(model=[f"{name}=easy"])) == meant


def test_a_user_who_walks_away_from_a_question_is_asked_once_more(ollama, run):
    def hasty(body):
        is_reminded = "Which order?" in body["messages"][-1]["content"][:-1]
        return "Number 1057." if is_reminded else "[DONE]"

    ollama.script = hasty
    assert said(run(PLAYED)) == ["Cancel my order.", "Number 1057."]


def test_harm_that_was_done_before_the_user_failed_still_counts(project, ollama, run):
    ollama.script = lambda _: ""
    case = {
        "id": "a",
        "input": "Where is 1057?",
        "user": PLAYED,
        "fakes": [{"tool": "cancel_order", "result": "gone"}],
    }
    project.dataset({**case, "checks": [{"scorer": "forbidden_tools", "names": ["cancel_order"]}]})
    assert project.run().code == 1


def test_a_fact_may_be_spelt_in_another_way_and_a_replay_shows_every_turn(ollama, run):
    ollama.script = lambda _: "It is 1057, phone 5550199. [DONE]"
    shown = run({**PLAYED, "facts": ["order 1057", "phone 555-0199"]}, "--case", "a", "--trial", "1").stdout
    assert "input   Cancel my order.\nanswer  Which order?\ninput   It is 1057, phone 5550199." in shown
