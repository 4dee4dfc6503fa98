import json

import pytest

from tests.fakes.ollama import call
from tests.fakes.project import ORDER_CASE, says

CONFIG = """
tools_file = "tools.json"
fakes_file = "fakes.jsonl"
[builtin]
model = "fake"
system_file = "prompt.md"
max_turns = 3
options = {temperature = 0.2}
"""
TOOL = {
    "name": "get_order_status",
    "description": "Find where an order is.",
    "inputSchema": {"type": "object"},
}
FAKE = {"tool": "get_order_status", "args": {"order_id": 1043}, "result": {"tracking": "TRK-88213"}}


@pytest.fixture(autouse=True)
def builtin(project):
    project.write("gate.toml", CONFIG)
    project.write("prompt.md", "Be helpful.\n")
    project.write("tools.json", json.dumps({"tools": [TOOL]}))
    project.write("fakes.jsonl", json.dumps(FAKE))


def test_it_is_seeded_traced_and_cached_like_any_agent(project, ollama):
    ran = project.run()
    assert ran.code == 0, ran.output
    first = ollama.requests[0]
    assert first["messages"][0] == {"role": "system", "content": "Be helpful."}
    assert first["options"]["temperature"] == 0.2 and first["options"]["seed"]
    assert ran.trials[0]["trace"]["steps"][1]["result"] == '{"tracking": "TRK-88213"}'
    assert (project.run().code, len(ollama.requests)) == (0, 2)


def test_the_base_uses_its_own_files(project):
    base = project.commit()
    project.edit("tools.json", "Find where an order is.", "Deprecated.")
    ran = project.run("--base", base)
    assert ran.code == 1 and ran.cases["order-status"]["base_passed"] > 0, ran.output


def test_a_base_with_a_broken_config_is_not_the_head_again(project):
    project.write("gate.toml", "[builtin")
    base = project.commit()
    project.write("gate.toml", CONFIG)
    assert "The base cannot start" in project.run("--base", base).output


def test_a_loop_ends_at_the_turn_limit(project, ollama):
    ollama.script = lambda body: [call("invented")]
    ran = project.run()
    assert (ran.code, ran.cases["order-status"]["example"]["category"]) == (1, "turn_limit")
    assert ollama.requests[2]["messages"][-1]["content"] == "Error: there is no tool named 'invented'"


def test_a_call_with_no_fixture_fails(project):
    project.edit("fakes.jsonl", "1043", "7")
    example = project.run().cases["order-status"]["example"]
    assert example["category"] == "no_fixture" and "order_id=1043" in example["reason"]


def test_a_sequence_runs_across_turns(project):
    fakes = [{"tool": "get_order_status", "sequence": [{"error": "busy"}, {"result": "shipped"}]}]
    turns = [{"input": "where?"}, {"input": "and now?"}]
    project.dataset(says("twice", "shipped", input=None, turns=turns, fakes=fakes))
    ran = project.run("--runs", 2, "--jobs", 1)
    for trial in ran.trials:
        turns = [(turn["answer"], turn.get("first_step", 0)) for turn in trial["trace"]["turns"]]
        assert turns == [("Your order: Error: busy", 0), ("Your order: shipped", 3)]
    assert (ran.code, len(ran.trials)) == (0, 2)


def test_recorded_history_is_given_under_the_prompt_being_tested(project, ollama):
    called = {"id": "1", "function": {"name": "cancel_order", "arguments": '{"order_id": 2}'}}
    history = [
        {"role": "system", "content": "An old prompt."},
        {"role": "user", "content": "Cancel 2."},
        {"role": "assistant", "content": None, "tool_calls": [called]},
        {"role": "tool", "content": "done", "tool_call_id": "1"},
        {"role": "user", "content": "And 1043?"},
    ]
    project.dataset({**ORDER_CASE, "input": history})
    assert project.run().code == 0
    sent = ollama.requests[0]["messages"]
    assert [message["content"] for message in sent] == ["Be helpful.", "Cancel 2.", "", "done", "And 1043?"]
    assert sent[2]["tool_calls"][0]["function"]["arguments"] == {"order_id": 2}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("tools.json", json.dumps([TOOL, TOOL]), "defined 2 times"),
        ("tools.json", "[{}]", "tool 1: name: is required"),
        ("fakes.jsonl", '\n{"tool": "t", "reslt": 1}', "fakes.jsonl:2: unknown key 'reslt'"),
        ("gate.toml", "[builtin]", "needs a model"),
    ],
)
def test_a_wrong_file_is_bad_input(project, name, text, message):
    project.write(name, text)
    ran = project.run()
    assert ran.code == 2 and message in ran.output, ran.output
