"""Each provider's official SDK, against a stand-in for its API."""

import json
from contextlib import ExitStack

import pytest

from tests.fakes.ollama import FakeOllama, Raw, order_model
from tests.fakes.project import ORDER_CASE, says
from tests.frameworks.setting_up import flags, tool_steps

VARIABLES = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    "azure": ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"),
    "gemini": ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"),
}
# As each one's reference gives them: a bad request, an overload, and an error within a stream.
OPENAI = {"error": {"message": "no", "type": "invalid_request_error", "param": None, "code": None}}
ERRORS = {
    "openai": (OPENAI, 429, 'data: {"error": {"message": "overloaded", "type": "server_error"}}\n\n'),
    "azure": ({"error": {"code": "content_filter", "message": "no"}}, 429, 'data: {"choices": []}\n\n'),
    "anthropic": (
        {"type": "error", "error": {"type": "invalid_request_error", "message": "no"}},
        529,
        'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error"}}\n\n',
    ),
    "gemini": (
        {"error": {"code": 400, "message": "no", "status": "INVALID_ARGUMENT"}},
        503,
        'data: {"error": {"code": 503, "message": "The model is overloaded.", "status": "UNAVAILABLE"}}\n\n',
    ),
}


@pytest.fixture
def hosts(project):
    with ExitStack() as stack:
        servers = {name: stack.enter_context(FakeOllama()) for name in VARIABLES}
        lines = (
            f"{address}={servers[name].url}\n{key}=key-of-{name}-51f0\n"
            for name, (address, key) in VARIABLES.items()
        )
        project.write(".env", "".join(lines))
        yield servers


def run(project, inputs, checks=ORDER_CASE["checks"]):
    args = flags(project, "providers")
    project.dataset(*({"id": each, "input": each, "checks": checks} for each in inputs))
    return project.run(*args, "--model", "fake", *(f"--hosted={name}" for name in VARIABLES))


def test_all_in_one_agent_each_with_only_its_own_key(project, hosts, ollama):
    ran = run(project, [name + stream for name in (*VARIABLES, "responses") for stream in ("", " stream")])
    assert ran.code == 0, ran.output
    for trial in ran.trials:
        assert [step[:2] for step in tool_steps(trial["trace"])] == [("get_order_status", {"order_id": 1043})]
        assert trial["trace"]["steps"][-1]["reply"]["content"] == trial["trace"]["answer"]
    for name, host in hosts.items():
        assert len(host.posts) == (8 if name == "openai" else 4)
        for _, headers in host.posts:
            assert [each for each in VARIABLES if f"key-of-{each}" in str(headers)] == [name]
    assert hosts["azure"].posts[0][0] == "/openai/deployments/gpt-4o/chat/completions?api-version=2024-10-21"
    assert "/models/gemini-2.5-flash:" in hosts["gemini"].posts[0][0]
    assert ollama.requests == []


def test_a_refusal_is_the_agents_and_an_overload_or_a_broken_stream_is_waited_out(project, hosts):
    for name, host in hosts.items():
        refusal, status, broken = ERRORS[name]
        replies = [Raw(400, json.dumps(refusal)), Raw(status, "{}"), Raw(200, broken, "text/event-stream")]
        host.script = lambda body, left=replies: left.pop(0) if left else order_model(body)
    project.env["GATE_JOBS"] = "1"
    ran = run(
        project, [name + stream for name in VARIABLES for stream in ("", " stream")], ORDER_CASE["checks"][:1]
    )
    answers = {trial["case"]: trial["trace"]["answer"] for trial in ran.trials}
    for name in VARIABLES:
        assert answers[name] == ("Sorry: ClientError" if name == "gemini" else "Sorry: BadRequestError")
        assert "TRK-88213" in answers[f"{name} stream"]


@pytest.mark.parametrize(("status", "code"), [(429, 3), (503, 3), (400, 1)])
def test_an_outage_of_bedrock_is_no_regression_though_the_agent_apologises(project, ollama, status, code):
    ollama.routes["/model/m/converse"] = lambda body: Raw(status, '{"message": "no"}')
    args = flags(project, "providers")
    project.dataset(says("bedrock", "TRK"))
    ran = project.run(*args, "--model", "fake", env={"BEDROCK_URL": ollama.url})
    assert (ran.code, f"answered HTTP {status}" in ran.output) == (code, code == 3), ran.output


@pytest.mark.parametrize("models", [("fake", "gpt-4o-mini"), ("claude-y", "gemini-y", "azure:y")])
def test_each_sdk_can_be_given_any_providers_model_and_no_key_goes_astray(project, hosts, ollama, models):
    args = flags(project, "providers")
    inputs = [name + stream for name in (*VARIABLES, "responses") for stream in ("", " stream")]
    project.dataset(*({"id": each, "input": each, "checks": ORDER_CASE["checks"]} for each in inputs))
    ran = project.gate("compare", *models, *args, "--model=fake", *(f"--hosted={name}" for name in VARIABLES))
    assert ran.code == 0, ran.output
    found = json.loads((ran.out / "compare/comparison.json").read_text())
    assert [(model["pass_rate"], model["trials"]) for model in found["models"]] == [(1, 10)] * len(models)
    for name, host in {**hosts, "ollama": ollama}.items():
        keys = {each for _, headers in host.posts for each in VARIABLES if f"key-of-{each}" in str(headers)}
        assert keys <= {name}
        assert not {body["model"] for body in host.requests} & {"claude-x", "gemini-2.5-flash", "gpt-4o"}
