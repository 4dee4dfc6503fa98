"""`gate compare`, and what model calls cost."""

import json

import pytest

from tests.fakes.ollama import FakeOllama, Raw, order_model
from tests.fakes.project import ORDER_CASE, says


def compare(project, *arguments, env=None):
    ran = project.gate("compare", *arguments, env=env)
    assert ran.code == 0, ran.output
    return ran, json.loads((ran.out / "compare/comparison.json").read_text())


@pytest.fixture
def models(project, ollama):
    """The small one cannot find an order."""
    ollama.models |= {"large:latest": "a" * 64, "small:latest": "b" * 64}
    ollama.script = lambda body: "I cannot help." if body["model"] == "small" else order_model(body)
    project.dataset(ORDER_CASE, {**says("polite"), "checks": [{"scorer": "forbidden_tools", "names": ["x"]}]})


@pytest.fixture
def hosted(project):
    with FakeOllama() as server:
        project.env |= {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": "sk-the-key-1234567890"}
        yield server


def test_the_better_model_is_picked_with_extra_trials_only_where_they_differ(project, ollama, models):
    project.run()
    kept, asked = project.root.joinpath("gate-report/result.json").read_text(), len(ollama.requests)
    ran, found = compare(project, "large", "small")
    assert {body["model"] for body in ollama.requests[asked:]} == {"large", "small"}
    [difference] = found["differences"]
    assert (difference["better"], difference["difference"]) == ("large", -0.5)
    order, polite = found["cases"]
    assert (order["separates"], order["counts"], polite["counts"]) == (True, [[9, 9], [0, 9]], [[6, 6]] * 2)
    assert [(model["pass_rate"], model["tokens"]) for model in found["models"]] == [(1, 50), (0.5, 25)]
    assert "large passes more often" in ran.stdout and found["notes"] == []
    assert "`large` passes more often" in (ran.out / "compare/report.md").read_text()
    assert project.root.joinpath("gate-report/result.json").read_text() == kept


def test_a_model_does_not_differ_from_itself(project, models):
    ran, found = compare(project, "small", "small")
    assert [model["name"] for model in found["models"]] == ["small", "small (2)"]
    assert found["differences"][0]["better"] is None and "No difference" in ran.stdout


def test_one_of_several_models_can_be_swapped(project, ollama, models):
    project.edit("agent.py", "def chat(messages):", 'def chat(messages, model="fake"):')
    project.edit("agent.py", '"model": "fake"', '"model": model')
    project.edit("agent.py", "    while (", '    chat(messages, "large")\n    while (')
    _, found = compare(project, "small", "fake", "--replace", "large")
    assert [model["pass_rate"] for model in found["models"]] == [1, 1]
    assert "All the agent's models were swapped: fake, large" in compare(project, "small", "large")[0].stdout
    mistyped = project.gate("compare", "small", "large", "--replace", "larg")
    assert mistyped.code == 2 and "did you mean 'large'" in mistyped.stderr


def test_an_agent_that_asks_no_model_is_refused(project, models):
    project.write("agent.py", "def run(text): return text")
    ran = project.gate("compare", "small", "large")
    assert ran.code == 2 and "no model could be swapped" in ran.stderr


def test_an_ollama_agent_meets_hosted_models_with_their_prices(project, ollama, models, hosted):
    project.write("gate.toml", 'agent = "agent:run"\nprices = { tuned = { input = 1000, output = 2000 } }\n')
    ran, found = compare(project, "large", "gpt-4o", "openai:tuned", "openai:unheard-of")
    assert [model["pass_rate"] for model in found["models"]] == [1] * 4
    # Two calls of 20 tokens in and 5 out. gpt-4o lists at $2.50 and $10 for a million.
    assert [model["dollars"] for model in found["models"]] == [
        0,
        pytest.approx(0.0002),
        pytest.approx(0.06),
        None,
    ]
    assert "$0.060" in ran.stdout and "unknown" in ran.stdout
    assert {headers["Authorization"] for _, headers in hosted.posts} == {"Bearer sk-the-key-1234567890"}
    assert not any("Authorization" in headers for _, headers in ollama.posts)
    *_, asked, result = next(body for body in hosted.requests if len(body["messages"]) == 4)["messages"]
    assert result["tool_call_id"] == asked["tool_calls"][0]["id"]


@pytest.fixture
def priced(project, hosted):
    project.write("gate.toml", 'hosted = ["openai"]\n[builtin]\nmodel = "gpt-4o"\n')
    hosted.script = lambda _: "ok"
    return lambda most: project.dataset({**says("a"), "checks": [{"scorer": "budget", "max_dollars": most}]})


def test_a_budget_in_money_and_an_unknown_price(project, priced):
    priced(0.0002)
    ran = project.run()
    assert ran.code == 0 and "The agent's calls cost $0.00030." in ran.report
    priced(0.00005)
    assert "cost $0.00010; the budget is $0.000050" in project.run().report
    project.edit("gate.toml", "gpt-4o", "unheard-of")
    ran = project.run()
    assert ran.code == 3 and "no known price" in ran.report


def test_a_change_cannot_lower_the_price_that_its_budget_uses(project, priced):
    priced(0.0002)
    project.commit()
    project.edit("gate.toml", '"gpt-4o"', '"o1"\n[prices]\no1 = { input = 0, output = 0 }')
    ran = project.run("--base", "HEAD", "--search-time", "0")
    assert ran.code == 1 and "the prices, which a budget uses, are edited" in ran.report


def test_a_green_hosted_run_is_set_beside_the_record_of_its_base(project, priced, hosted):
    priced(1)
    project.commit()
    project.run()
    project.edit("gate.toml", "gpt-4o", "o1")
    asked, ran = len(hosted.requests), project.run("--base", "HEAD")
    assert len(hosted.requests) == asked + 3
    assert (ran.cases["a"]["base_is_recorded"], ran.cases["a"]["moved"]) == (True, ["dollars"])
    assert "3/3 (44-100%), earlier run" in ran.report and "cost $0.00010 → $0.00060" in ran.report


def test_openais_key_does_not_go_to_another_address(project, models, hosted):
    del project.env["OPENAI_BASE_URL"]
    compare(project, "openai:a", "openai:b", "--openai-url", hosted.url, env={"GATE_HOSTED_KEY": "key-51f0"})
    assert {headers["Authorization"] for _, headers in hosted.posts} == {"Bearer key-51f0"}


def test_a_model_that_refuses_the_request_is_not_called_worse(project, models, hosted):
    hosted.script = lambda _: Raw(400, '{"error": {"message": "temperature is not supported"}}')
    ran = project.gate("compare", "large", "gpt-5")
    assert ran.code == 3 and "temperature is not supported" in ran.stderr
