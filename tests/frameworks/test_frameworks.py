"""Agents as their frameworks' users write them, in an environment of their own."""

import shutil

import pytest

from tests.fakes.ollama import call, order_model
from tests.fakes.project import ORDER_CASE
from tests.frameworks.setting_up import HERE, flags, looked_up, python, tool_steps

AGENTS = ["ollama", "openai", "anthropic", "langgraph", "pydantic_ai", "agent_framework", "node"]


@pytest.mark.parametrize("agent", AGENTS)
def test_parallel_calls_are_traced_and_a_rerun_is_free(project, ollama, agent):
    both = [call("get_order_status", order_id=1043), call("get_order_status", order_id=7)]
    ollama.script = lambda body: said if isinstance(said := order_model(body), str) else both
    args = (*flags(project, agent), "--model", "fake")
    ran = project.run(*args)
    assert ran.code == 0, ran.output
    trace = ran.trials[0]["trace"]
    assert tool_steps(trace) == [looked_up(1043), looked_up(7)]
    first, *_, last = trace["steps"]
    assert [message["content"] for message in first["prompt"]["messages"]] == [
        "You help the customers of a bookstore.",
        ORDER_CASE["input"],
    ]
    assert [tool["name"] for tool in first["prompt"]["tools"]] == ["get_order_status"]
    assert trace["answer"] == last["reply"]["content"] == "Your order: order 7 shipped as TRK-88213"
    assert (last["input_tokens"], last["output_tokens"]) == (20, 5)
    assert (project.run(*args).code, len(ollama.requests)) == (0, 2)


@pytest.mark.parametrize(
    ("orders", "answer", "failed"),
    [
        ([1043], "TRK-88213", set()),
        ([1043, 7], "TRK-88213", set()),
        ([1043], "TRK-99999", {"grounded"}),
        ([-1], "Sorry", {"no_tool_errors"}),
    ],
)
def test_smolagents_observes_results_and_answers_with_a_call(project, ollama, orders, answer, failed):
    calls = [call("get_order_status", order_id=order) for order in orders]
    ollama.script = lambda body: (
        calls if len(body["messages"]) == 2 else [call("final_answer", answer=answer)]
    )
    expected = [{"name": "get_order_status"}] * len(orders)
    checks = [{"scorer": "tool_calls", "order": "exact", "calls": expected}, {"scorer": "no_tool_errors"}]
    checks += [{"scorer": "grounded"}, {"scorer": "budget", "max_tool_calls": len(orders)}]
    args = flags(project, "smolagents")
    project.dataset({**ORDER_CASE, "checks": checks})
    [trial] = project.run(*args, "--model", "fake").trials
    assert {(s["scorer"], s["outcome"]) for s in trial["scores"] if s["outcome"] != "pass"} == {
        (scorer, "fail") for scorer in failed
    }
    if orders[0] > 0:
        steps = [step for step in trial["trace"]["steps"] if step.get("name") == "get_order_status"]
        assert tool_steps({"steps": steps}) == [looked_up(order) for order in orders]


def test_a_server_on_the_first_mcp_sdk(project):
    pytest.importorskip("mcp")
    shutil.copy(HERE / "agents/mcp_1_server.py", project.root)
    project.write("gate.toml", '[builtin]\nmodel = "fake"\n[[mcp]]\ncommand = "python mcp_1_server.py"\n')
    ran = project.run("--python", python(), "--runs", 1)
    assert ran.code == 0, ran.output
    assert tool_steps(ran.trials[0]["trace"]) == [looked_up(1043)]


# One for each API: native, chat completions, Responses and Messages.
@pytest.mark.model
@pytest.mark.parametrize("agent", ["langgraph", "pydantic_ai", "agent_framework", "anthropic"])
def test_on_a_real_model(project, agent, own_ollama):
    project.env = own_ollama
    project.dataset({**ORDER_CASE, "checks": ORDER_CASE["checks"][1:]})
    model = "smollm2-tools=hf.co/HuggingFaceTB/SmolLM2-1.7B-Instruct"
    ran = project.run(*flags(project, agent), "--model", model, "--no-cache")
    assert ran.code == 0, ran.output
    trace = ran.trials[0]["trace"]
    assert tool_steps(trace)[0] == looked_up(1043)
    assert trace["answer"] == trace["steps"][-1]["reply"]["content"]
