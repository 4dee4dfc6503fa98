import sys

import pytest

from gate.trace.replayed import read_returned
from tests.fakes.project import ORDER_CASE, says

TURNS = says("talk", "one two", input=None, turns=[{"input": "one"}, {"input": "two"}])
HISTORY = [
    {"role": "user", "content": "one"},
    {"role": "assistant", "content": "one"},
    {"role": "user", "content": "two"},
]
JOIN = "' '.join(m['content'] for m in {} if m['role'] == 'user')"
# Each answers with all that the user has said.
AGENTS = {
    "stateless": f"def run(messages): return {JOIN.format('messages')}",
    "annotated": f"def run(x: list[dict]): return {JOIN.format('x')}",
    "history": f"def run(text, history): return ({JOIN.format('history')} + ' ' + text).strip()",
    "stateful": "said = []\ndef run(text): said.append(text); return ' '.join(said)",
    "threads": "said = {}\ndef run(text, thread_id):\n"
    " said.setdefault(thread_id, []).append(text); return ' '.join(said[thread_id])",
    "one loop": "import asyncio\nsaid = {}\nasync def run(text):\n"
    " own = said.setdefault(asyncio.get_running_loop(), []); own.append(text); return ' '.join(own)",
}


def answers(ran):
    assert ran.code == 0, ran.output
    return {
        (
            trial["case"],
            trial["trace"]["answer"],
            *(turn["answer"] for turn in trial["trace"].get("turns", [])),
        )
        for trial in ran.trials
    }


@pytest.mark.parametrize("agent", AGENTS)
def test_the_signature_says_how_a_function_takes_a_conversation(project, agent):
    project.write("agent.py", AGENTS[agent])
    project.dataset(TURNS, says("fixed", "two", input=HISTORY), says("single", "single"))
    assert answers(project.run("--runs", 2, "--jobs", 1)) == {
        ("talk", "one two", "one", "one two"),
        ("fixed", "one two"),
        ("single", "single"),
    }


def test_the_setting_overrides_the_signature(project):
    project.write("agent.py", "def run(text): return " + JOIN.format("text['messages']"))
    project.dataset(TURNS)
    assert answers(project.run("--conversation", "state")) == {("talk", "one two", "one", "one two")}


@pytest.mark.parametrize(
    ("script", "flags"),
    [
        (f"import json, sys; print({JOIN.format('json.load(sys.stdin)')})", []),
        ("said = []\nwhile True: said.append(input()); print(*said)", ["--conversation", "text"]),
    ],
)
def test_a_command_holds_a_conversation(project, script, flags):
    project.write("chat.py", script)
    project.dataset(TURNS)
    ran = project.run("--agent-cmd", f"{sys.executable} chat.py", *flags)
    assert answers(ran) == {("talk", "one two", "one", "one two")}


def test_a_turns_check_sees_that_turn_alone(project):
    project.write("agent.py", AGENTS["stateful"])
    early = {"input": "one", "checks": [{"scorer": "contains", "value": "two"}]}
    project.dataset({**TURNS, "turns": [early, {"input": "two"}]})
    scores = project.run().trials[0]["scores"]
    assert {score.get("turn"): score["outcome"] for score in scores} == {1: "fail", None: "pass"}


def test_a_crash_keeps_the_turns_before_it(project):
    project.write("agent.py", "def run(text): return {'one': 'fine'}[text]")
    project.dataset(TURNS)
    trace = project.run().trials[0]["trace"]
    assert [turn.get("answer") for turn in trace["turns"]] == ["fine", None]
    assert "KeyError" in trace["error"]["message"]


def test_objects_in_a_state_give_the_trace_without_the_calls_of_the_history(project):
    project.write(
        "agent.py",
        """
        from types import SimpleNamespace as Message
        def run(messages):
            asked = [{"name": "get_order_status", "args": {"order_id": 1043}, "id": "2"}]
            return {"messages": [
                Message(type="system", content="Help."), *messages,
                Message(type="ai", content="", tool_calls=asked),
                Message(type="tool", content="shipped", tool_call_id="2"),
                Message(type="ai", content="TRK-88213"),
            ]}
        """,
    )
    cancelled = {
        "role": "assistant",
        "tool_calls": [{"function": {"name": "cancel_order", "arguments": "{}"}}],
    }
    history = [HISTORY[0], cancelled, {"role": "tool", "content": "done"}, HISTORY[2]]
    turns = [{"input": "again"}] * 2
    project.dataset(
        {**ORDER_CASE, "input": history}, {**ORDER_CASE, "id": "twice", "input": None, "turns": turns}
    )
    ran = project.run()
    assert ran.code == 0, ran.output
    once, twice = (trial["trace"] for trial in ran.trials)
    assert [step.get("result") for step in once["steps"]] == [None, "shipped", None]
    assert (len(twice["steps"]), twice["turns"][1]["first_step"]) == (6, 3)


@pytest.mark.parametrize(
    ("value", "answer"),
    [
        ([{"role": "user", "name": "a"}], '[{"role": "user", "name": "a"}]'),
        ({"messages": 3}, '{"messages": 3}'),
        ({"role": "assistant", "content": "hi"}, "hi"),
        ({"messages": HISTORY, "structured_response": {"a": 1}}, '{"a": 1}'),
        (HISTORY, ""),
    ],
)
def test_the_answer_in_a_returned_value(value, answer):
    assert read_returned(value, HISTORY).answer == answer
