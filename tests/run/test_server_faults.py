"""A fault of the model server is never a pass and never a regression."""

import json
import threading

import pytest

from tests.fakes.ollama import Raw, order_model

FAULTS = {
    "503": Raw(503, '{"error": "server busy"}'),
    "500": Raw(500, '{"error": "llama runner process has terminated"}'),
    "404": Raw(404, '{"error": "model not found"}'),
    "error in a 200": Raw(200, '{"message": {"content": "a"}, "done": false}\n{"error": "runner crashed"}\n'),
    "not done": Raw(200, '{"message": {"content": "a"}, "done": false}'),
    "not JSON": Raw(200, "<html>"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lasting_fault_is_undecided_and_is_not_cached(project, ollama, fault):
    ollama.script = lambda body: FAULTS[fault]
    ran = project.run("--runs", 1, "--min-pass-rate", 1)
    assert (ran.code, ran.result["verdict"], len(ollama.requests)) == (3, "undecided", 4)
    assert "the model server failed" in ran.stdout
    ollama.script = order_model
    assert project.run("--runs", 1).code == 0


def test_an_empty_account_is_not_the_agents_failure(project, ollama):
    ollama.script = lambda body: Raw(400, '{"error": {"message": "Your credit balance is too low"}}')
    assert project.run("--runs", 1, "--min-pass-rate", 1).code == 3


def test_a_passing_fault_is_retried_out_of_the_agents_sight(project, ollama):
    ollama.script = lambda body: FAULTS["503"] if len(ollama.requests) <= 2 else order_model(body)
    ran = project.run("--runs", 1, "--min-pass-rate", 1)
    assert (ran.code, len(ran.trials)) == (0, 1)


def test_an_agent_that_hides_the_fault_is_still_undecided(project, ollama):
    ollama.script = lambda body: FAULTS["503"]
    project.write(
        "careful.py", "import agent\ndef run(text):\n try: agent.run(text)\n finally: return 'TRK-88213'"
    )
    assert project.run("--agent", "careful:run", "--runs", 1).code == 3


def test_a_stall_is_the_servers_fault_and_not_a_timeout_of_the_agent(project, ollama):
    never = threading.Event()
    ollama.script = lambda body: never.wait(30) and ""
    ran = project.run("--runs", 1, "--min-pass-rate", 1, "--timeout", 2)
    never.set()
    assert ran.code == 3
    assert "it sent nothing for 2 s" in ran.stdout


def test_a_server_that_stays_down_ends_the_run_early(project, ollama):
    ollama.script = lambda body: FAULTS["503"]
    ran = project.run("--runs", 100)
    assert ran.code == 3
    assert len(ollama.requests) < 30
    assert "is failing: HTTP 503: server busy" in ran.stderr


def test_a_missing_model_names_the_flag(project, ollama):
    ollama.models = {"other:latest": "1" * 64}
    ran = project.run()
    assert ran.code == 3
    assert "--model fake" in ran.stderr


def test_output_that_the_server_cannot_parse_is_the_agents_failure(project, ollama):
    ollama.script = lambda body: Raw(500, json.dumps({"error": "error parsing tool call: raw='{', err=EOF"}))
    ran = project.run()
    assert (ran.code, ran.statuses) == (1, {"order-status": "failing"})
    assert "error parsing tool call" in ran.trials[0]["trace"]["steps"][0]["error"]


def test_a_cached_reply_that_breaks_a_time_budget_is_timed_again(project, ollama):
    reply = {"message": {"content": "ok"}, "done": True, "eval_duration": 40 * 10**9}
    ollama.script = lambda body: Raw(200, json.dumps(reply))
    project.dataset({"id": "slow", "input": "hi", "checks": [{"scorer": "budget", "max_seconds": 30}]})
    assert project.run().code == 1
    ran = project.run()
    assert (ran.code, ran.result["cost"]["model_calls"]) == (1, 3)
