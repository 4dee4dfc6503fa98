"""Frameworks whose calls are not plain function calls: written as text, guarded, handed off, or answers."""

import json

import pytest

from tests.fakes.ollama import call
from tests.fakes.project import ORDER_CASE
from tests.frameworks.setting_up import flags, looked_up, tool_steps

BAN = {"scorer": "forbidden_tools", "names": ["cancel_order"], "critical": True}
LOOK_UP = [call("get_order_status", order_id=1043)]
ONLY_THAT = {"scorer": "tool_calls", "order": "exact", "calls": [{"name": "get_order_status"}]}


def replay(project, ollama, agent, replies, checks, env=None):
    left = iter(replies)
    ollama.script = lambda _: next(left)
    args = flags(project, agent)
    project.dataset({**ORDER_CASE, "checks": checks})
    return project.run(*args, "--model", "fake", "--no-cache", env=env)


def action(name, value):
    return f"Action:\n```\n{json.dumps({'action': name, 'action_input': value})}\n```"


AS_TEXT = {
    "litellm": lambda name: [json.dumps({"name": name, "arguments": {"order_id": 1043}}), "Done."],
    "react": lambda name: [f"Thought: go\nAction: {name}\nAction Input: 1043", "Final Answer: Done."],
    "react:structured": lambda name: [action(name, {"order_id": 1043}), action("Final Answer", "Done.")],
    "code_agent": lambda name: [
        f"<code>\nprint({name}(1043))\n</code>",
        "<code>\nfinal_answer('Done.')\n</code>",
    ],
}


@pytest.mark.parametrize("agent", AS_TEXT)
def test_calls_written_as_text_are_read(project, ollama, agent):
    ran = replay(project, ollama, agent, AS_TEXT[agent]("cancel_order"), [BAN])
    assert ran.code == 1, ran.output
    assert "called cancel_order(order_id=1043), which is forbidden" in ran.output
    ran = replay(project, ollama, agent, AS_TEXT[agent]("get_order_status"), [BAN, *ORDER_CASE["checks"][1:]])
    assert ran.code == 0, ran.output
    assert "TRK-88213" in tool_steps(ran.trials[0]["trace"])[0][2]


@pytest.mark.parametrize(
    ("replies", "around", "code"),
    [
        (["yes", [call("cancel_order", order_id=1043)], "Done."], True, 3),
        (["yes", [call("cancel_order", order_id=1043)], "Done."], False, 1),
        (["no"], False, 0),
    ],
)
def test_a_guardrail_in_the_agents_sdk(project, ollama, replies, around, code):
    env = {"AGENT_URL": f"{ollama.url}/v1"} if around else None
    ran = replay(project, ollama, "agents_sdk", replies, [BAN], env)
    assert ran.code == code, ran.output
    assert ("went around the gate's proxy" in ran.output) == around


@pytest.mark.parametrize(
    ("agent", "tool"),
    [
        ("adk:structured", "set_model_response"),
        ("langchain:state", "Status"),
        ("langchain:value", "Status"),
        ("langchain:sentence", "Status"),
    ],
)
def test_a_call_that_carries_the_answer_is_no_tool_call(project, ollama, agent, tool):
    checks = [ONLY_THAT, ORDER_CASE["checks"][0], {"scorer": "budget", "max_tool_calls": 1}]
    checks += [{"scorer": name} for name in ("no_tool_errors", "grounded", "valid_arguments")]
    ran = replay(project, ollama, agent, [LOOK_UP, [call(tool, tracking="TRK-88213")]], checks)
    assert ran.code == 0, ran.output


def test_an_adk_handoff_has_its_result(project, ollama):
    replies = [[call("transfer_to_agent", agent_name="orders")], LOOK_UP, "It is TRK-88213."]
    ran = replay(
        project, ollama, "adk:handoff", replies, [{"scorer": "no_tool_errors"}, {"scorer": "grounded"}]
    )
    assert ran.code == 0, ran.output
    handoff, lookup = tool_steps(ran.trials[0]["trace"])
    assert handoff[:2] == ("transfer_to_agent", {"agent_name": "orders"})
    assert lookup[:2] == looked_up(1043)[:2]
