"""Which host gets a call and its key, what is remembered of it, and what happens while the host is busy."""

import asyncio
import json
import time

import pytest

from gate.proxy import backoff
from gate.proxy.providers import is_snapshot
from tests.fakes.ollama import Raw, responses
from tests.proxy.test_hosted import ASK, ENV, KEY

CLAUDE = "chat(text, '/v1/messages', {'x-api-key': os.environ['ANTHROPIC_API_KEY']})"


@pytest.mark.parametrize("gateway", [False, True])
def test_openais_key_does_not_follow_openai_url_to_anthropic(project, agent, host, gateway):
    agent(f"[{CLAUDE}, {ASK}]", "[200, 200]")
    env = ENV | {"ANTHROPIC_BASE_URL": host.url, "ANTHROPIC_API_KEY": "sk-ant-1"}
    ran = project.run(
        "--openai-url", host.url + "/v1", env=env | ({"OPENAI_BASE_URL": host.url} if gateway else {})
    )
    assert ran.code == 0, ran.output
    assert [KEY in str(headers) for _, headers in host.posts] == [False, True][: 1 + gateway]


@pytest.mark.parametrize(
    ("call", "provider"),
    [
        ("chat(text, '/v1/chat/completions', model='gpt-4o')", "openai"),
        ("chat(text, '/v1/messages', model='claude-x')", "anthropic"),
        ("send('/hosted/gemini/v1beta/models/gemini-x:generateContent', {'contents': []})", "gemini"),
    ],
)
def test_nothing_is_spent_unasked(project, agent, host, call, provider):
    agent(call)
    addresses = dict.fromkeys(("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), host.url)
    ran = project.run(env=ENV | addresses)
    assert (ran.code, host.posts, f"--hosted {provider}" in ran.stderr) == (3, [], True)


@pytest.mark.parametrize("file", [".env", ".env.local", "backend/.env"])
def test_a_key_in_a_dotenv_file_is_not_shadowed(project, agent, host, file):
    agent(ASK)
    project.write(file, f'export OPENAI_API_KEY="{KEY}"\r\nOPENAI_BASE_URL={host.url}/v1\r\n')
    assert project.run("--hosted", "openai").code == 0
    assert host.posts[0][1]["Authorization"] == f"Bearer {KEY}"


def test_another_folders_address_does_not_get_this_key(project, agent, host, ollama):
    agent(ASK)
    project.write("other/.env", f"OPENAI_BASE_URL={ollama.url}/v1\nOPENAI_API_KEY=its-own")
    assert project.run("--hosted", "openai", env=ENV | {"OPENAI_BASE_URL": host.url}).code == 0
    assert (len(host.posts), ollama.posts) == (1, [])


@pytest.mark.parametrize("client", ["requests", "httpx"])
def test_an_address_in_the_code_passes_the_proxy(project, agent, host, client):
    body = "{'model': 'm', 'messages': [{'role': 'user', 'content': text}]}"
    agent(f"__import__({client!r}).post({host.url + '/v1/chat/completions'!r}, json={body}).status_code")
    for flags, traced in (((), 0), (("--hosted", host.url + "/v1"), 1)):
        assert len(project.run(*flags).trials[0]["trace"]["steps"]) == traced
    assert len(host.requests) == 2


def test_a_call_to_ollamas_usual_address_stays_with_ollama(project, agent, ollama, host):
    body = "{'model': 'fake', 'messages': [{'role': 'user', 'content': text}]}"
    agent(f"__import__('httpx').post('http://localhost:11434/v1/chat/completions', json={body}).status_code")
    assert project.run("--hosted", f"openai={host.url}").code == 0
    assert (len(ollama.requests), host.posts) == (1, [])


@pytest.mark.parametrize(("model", "calls"), [("gpt-4o", 2), ("gpt-4o-2024-08-06", 1)])
def test_a_dated_snapshot_is_cached(project, agent, host, model, calls):
    agent(f"chat(text, '/v1/chat/completions', model={model!r})")
    assert [project.run("--hosted", f"openai={host.url}").code for _ in range(2)] == [0, 0]
    assert len(host.requests) == calls


def test_which_names_are_snapshots():
    dated = ["claude-sonnet-4-5-20250929", "claude-3-haiku@20240307", "gpt-4-0613", "gemini-2.0-flash-001"]
    moving = ["claude-sonnet-4-5", "gpt-5.2", "gemini-2.5-flash", "mistral-large-2411", "llama3-70b-8192"]
    assert list(filter(is_snapshot, dated + moving)) == dated


CHAINED = """
import json, os, urllib.request

def respond(**body):
    data = json.dumps({"model": os.environ["MODEL"], **body}).encode()
    return json.load(urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/responses", data))

def run(text):
    first = respond(input="I am Ada.")
    second = respond(input=os.environ["ASK"], previous_response_id=first["id"])
    return second["output"][0]["content"][0]["text"]
"""


def test_ollama_is_given_what_a_previous_response_id_stands_for(project, agent, ollama):
    agent("", "Ada")
    project.write("agent.py", CHAINED)
    ollama.script = lambda body: "Ada" if len(body["messages"]) == 3 and "Ada" in str(body) else "Who?"
    assert project.run(env={"MODEL": "fake", "ASK": "Who am I?"}).code == 0


def test_a_replayed_response_id_never_reaches_the_host(project, agent, host):
    agent("", "Ada")
    project.write("agent.py", CHAINED)
    kept, sent = set(), []

    def stateful(body):
        sent.append(body)
        if (earlier := body.get("previous_response_id")) and earlier not in kept:
            return Raw(400, '{"error": {"message": "Previous response not found"}}')
        reply = responses(body, "Ada" if earlier or "Ada" in str(body) else "Who?", [])
        kept.add(reply["id"])
        return reply

    host.routes["/v1/responses"] = stateful
    for question in ("Who am I?", "Who am I?", "My name?"):
        env = {"MODEL": "gpt-4o-2024-08-06", "ASK": question}
        assert project.run("--hosted", f"openai={host.url}", env=env).code == 0
        kept.clear()
    assert ["previous_response_id" in body for body in sent] == [False, True, False]
    assert "msg_" not in json.dumps(sent[-1])


def test_all_trials_wait_out_an_overload_together(project, agent, host):
    times = []

    def overloaded(body):
        times.append(time.monotonic())
        return Raw(529, "{}") if times[-1] - times[0] < 7 else "ok"

    host.script = overloaded
    agent(ASK)
    assert project.run("--hosted", f"openai={host.url}", "--runs", 12, env=ENV).code == 0
    assert len(times) <= 12 + 4 * 4


def test_the_patience_ends_and_returns_with_an_answer(monkeypatch):
    now = [100.0]

    async def sleep(seconds):
        now[0] += seconds

    monkeypatch.setattr(backoff, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(backoff.asyncio, "sleep", sleep)
    waiting = backoff.Backoff()
    while waiting.extend(now[0], 0):
        asyncio.run(waiting.wait())
    assert 60 <= now[0] - 100 < 70
    waiting.clear()
    assert waiting.extend(now[0], 0)


@pytest.mark.parametrize(
    ("source", "sender", "advice"),
    [
        ("a/fork", "ada", "push it to a branch"),
        ("o/r", "dependabot[bot]", "Dependabot"),
        ("o/r", "ada", None),
    ],
)
def test_a_run_without_secrets_says_so(project, agent, host, tmp_path, source, sender, advice):
    host.script = lambda body: Raw(401, "{}")
    agent(ASK)
    event = {"pull_request": {"head": {"repo": {"full_name": source}}}, "sender": {"login": sender}}
    (tmp_path / "event.json").write_text(json.dumps(event))
    env = {
        "GITHUB_REPOSITORY": "o/r",
        "GITHUB_EVENT_PATH": str(tmp_path / "event.json"),
        "OPENAI_API_KEY": "",
    }
    ran = project.run("--hosted", f"openai={host.url}", env=env)
    assert (ran.code, "OPENAI_API_KEY is not set" in ran.result["error"]) == (3, True)
    assert [advice in note and "no OPENAI_API_KEY" in note for note in ran.result["notes"]] == [True] * bool(
        advice
    )


def test_a_key_is_not_paired_with_another_files_address(project, agent, host):
    agent("os.environ['GATE_ROUTES']", "https://api.openai.com/v1")
    project.write("../.env", f"OPENAI_BASE_URL={host.url}\nOPENAI_API_KEY=theirs")
    project.write(".env", f"OPENAI_API_KEY={KEY}")
    assert host.url not in project.run("--hosted", "openai").trials[0]["trace"]["answer"]
    (project.root / ".env").unlink()
    assert "to say where the key may go" in project.run("--hosted", "openai", env=ENV).stderr


def test_a_dotenv_file_that_overrides_the_proxys_address_spends_nothing(project, agent, host):
    project.write(".env", f"OPENAI_BASE_URL={host.url}/v1")
    agent(f"__import__('httpx').post({host.url + '/v1/chat/completions'!r}, json={{'model': 'big'}})")
    assert (project.run().code, host.posts) == (3, [])


def test_a_hosted_name_is_refused_without_starting_ollama(project, agent):
    agent("chat(text, '/v1/chat/completions', model='gpt-4o')")
    del project.env["GATE_OLLAMA_URL"]
    ran = project.run(env={"OLLAMA_HOST": "127.0.0.1:1"})
    assert ("--hosted openai" in ran.stderr, "its own Ollama" in ran.stderr) == (True, False)


@pytest.mark.parametrize(("body", "code"), [({"model": "m"}, 3), ({"to": "Ada"}, 1)])
def test_only_a_call_that_names_a_model_can_be_a_models_outage(project, agent, host, body, code):
    host.routes["/v1/messages"] = lambda body: Raw(503, "{}")
    agent(f"__import__('httpx').post({host.url + '/v1/messages'!r}, json={body}).status_code")
    assert project.run().code == code
