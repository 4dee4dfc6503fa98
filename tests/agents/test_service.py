import json
import urllib.request

import pytest

from tests.fakes.ollama import FakeOllama, Handler, Raw
from tests.fakes.project import says


@pytest.fixture
def service(project):
    """Its routes are the test's to set. It also answers as an OpenAI-compatible server."""

    class Recording(Handler):
        def do_POST(self):
            server.headers = self.headers
            super().do_POST()

    project.dataset(says("a"))
    with FakeOllama() as server:
        server.RequestHandlerClass = Recording
        yield server


@pytest.mark.parametrize(
    "reply",
    [{"answer": "ok", "took": 1}, {"reply": "ok", "session_id": 1}, "ok", Raw(200, "ok\n", "text/plain")],
)
def test_plain_json(project, service, reply):
    service.routes["/chat"] = lambda body: reply if body == {"input": "a"} else "wrong body"
    assert project.run("--agent-url", f"{service.url}/chat").trials[0]["trace"]["answer"] == "ok"


def test_keys_can_be_named(project, service):
    service.routes["/chat"] = lambda body: {"data": [{"text": body["q"]}]}
    project.write("gate.toml", '[service]\ninput_key = "q"\nanswer_key = "data.0.text"')
    assert project.run("--agent-url", f"{service.url}/chat").trials[0]["trace"]["answer"] == "a"


@pytest.mark.parametrize("path", ["/v1", "/chat"])
def test_a_conversation(project, service, path):
    service.script = service.routes["/chat"] = lambda body: "+".join(m["content"] for m in body["messages"])
    project.dataset(says("a", "x+x+y", input=None, turns=[{"input": "x"}, {"input": "y"}]))
    ran = project.run("--agent-url", service.url + path)
    assert ran.code == 0, ran.output


def test_headers_are_sent_and_never_stored(project, service):
    service.routes["/chat"] = lambda body: Raw(
        500, f"{service.headers['Authorization']} {service.headers['X-Team']}"
    )
    project.write("gate.toml", '[service]\nheaders = {X-Team = "${TEAM}"}')
    env = {"GATE_AGENT_HEADERS": "Authorization: Bearer made-up-1234", "TEAM": "made-up-5678"}
    ran = project.run("--agent-url", f"{service.url}/chat", env=env)
    assert (service.headers["Authorization"], service.headers["X-Team"]) == (
        "Bearer made-up-1234",
        "made-up-5678",
    )
    assert ran.code == 1 and "Bearer [hidden] [hidden]" in ran.output
    assert not any("made-up" in path.read_text() for path in ran.out.iterdir() if path.is_file())


@pytest.mark.parametrize(("status", "code"), [(502, 3), (429, 3), (401, 2), (404, 2), (422, 1)])
def test_only_the_agents_own_errors_are_red(project, service, status, code):
    service.routes["/chat"] = lambda body: Raw(status, "no")
    assert project.run("--agent-url", f"{service.url}/chat").code == code


def test_an_unreachable_service_is_an_outage(project, port):
    ran = project.run("--agent-url", f"http://127.0.0.1:{port}/chat")
    assert ran.code == 3 and "Cannot reach the agent" in ran.output


def test_a_service_is_traced_through_a_fixed_port(project, service, port):
    def chat(body):
        asked = {"model": "fake", "messages": [{"role": "user", "content": body["input"]}], "stream": False}
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/chat", json.dumps(asked).encode()) as reply:
            return json.load(reply)["message"]["content"]

    service.routes["/chat"] = chat
    project.dataset(says("a", "cannot"), says("b", "cannot"))
    ran = project.run("--agent-url", f"{service.url}/chat", "--proxy-port", port)
    assert [t["trace"]["steps"][0]["prompt"]["messages"][0]["content"] for t in ran.trials] == ["a", "b"]


def test_a_service_is_never_its_own_base(project, service):
    service.routes["/chat"] = lambda body: "wrong"
    ran = project.run("--agent-url", f"{service.url}/chat", "--base", project.commit())
    assert (ran.code, ran.cases["a"]["base_trials"]) == (1, 0)
    assert "The base cannot start" in ran.output
