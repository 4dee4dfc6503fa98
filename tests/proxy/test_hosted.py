import json
import time
import zlib

import pytest

from tests.fakes.ollama import Raw

KEY = "sk-test-51f0c2d9"
ASK = "chat(text, '/v1/chat/completions', {'Authorization': 'Bearer ' + os.environ['OPENAI_API_KEY']})"
ENV = {"OPENAI_API_KEY": KEY}


def left_behind(ran, folder):
    """All that a run printed or wrote."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    data = [zlib.decompress(p.read_bytes()) if "replies" in p.parts else p.read_bytes() for p in files]
    return ran.output + b"".join(data).decode(errors="replace")


def test_the_key_goes_to_the_host_and_nowhere_else(project, agent, ollama, host, tmp_path):
    others = "chat(text, headers={'Authorization': k}), chat(text, '/v1/messages', {'x-api-key': k})"
    agent(f"[{ASK}, k := os.environ['OPENAI_API_KEY'], {others}][::2]")
    ran = project.run("--openai-url", host.url + "/v1/", "--cache-hosted", env=ENV)
    assert ran.code == 0, ran.output
    assert [(path, headers["Authorization"]) for path, headers in host.posts] == [
        ("/v1/chat/completions", f"Bearer {KEY}")
    ]
    assert len(ollama.requests) == 2
    assert not any(KEY in str(headers) for _, headers in ollama.posts)
    assert KEY not in left_behind(ran, tmp_path)


@pytest.mark.parametrize(("flags", "calls"), [((), 2), (("--cache-hosted",), 1)])
def test_ollama_is_not_needed_and_the_cache_is_opt_in(project, agent, host, flags, calls):
    agent(f"[send('/', method='HEAD'), {ASK}]", "[200, 200]")
    del project.env["GATE_OLLAMA_URL"]
    for _ in range(2):
        # Looking for Ollama would end the run on this address.
        ran = project.run("--openai-url", host.url, *flags, env=ENV | {"OLLAMA_HOST": "not an address"})
        assert ran.code == 0, ran.output
    assert len(host.requests) == calls


def test_a_model_in_the_settings_stays_with_ollama(project, agent, ollama, host):
    agent(ASK)
    assert project.run("--openai-url", host.url, "--model", "fake", env=ENV).code == 0
    assert (len(ollama.requests), host.posts) == (1, [])


@pytest.mark.parametrize(("status", "code"), [(401, 3), (403, 3), (429, 3), (400, 1)])
def test_a_refusal_that_quotes_the_key_does_not_leak_it(project, agent, host, tmp_path, status, code):
    error = json.dumps({"error": {"message": f"no luck with {KEY}"}})
    host.script = lambda body: Raw(status, error, headers={"Retry-After": "86400"})
    agent(ASK)
    ran = project.run("--openai-url", host.url, env=ENV)
    assert ran.code == code
    assert len(host.requests) == len(ran.trials)
    assert KEY not in left_behind(ran, tmp_path)


def test_nor_does_one_that_quotes_a_key_from_the_query(project, agent, host, tmp_path):
    host.script = lambda body: Raw(400, json.dumps({"error": f"no luck with {KEY}"}))
    agent(f"chat(text, '/v1/chat/completions?key=' + {KEY[::-1]!r}[::-1])")
    ran = project.run("--openai-url", host.url)
    assert (ran.code, host.posts[0][0]) == (1, f"/v1/chat/completions?key={KEY}")
    assert "no luck" in left_behind(ran, tmp_path) and KEY not in left_behind(ran, tmp_path)


def test_a_header_that_shapes_the_reply_is_part_of_the_caches_key(project, agent, host):
    for beta, calls in [("a", 1), ("a", 1), ("b", 2)]:
        agent(f"chat(text, '/v1/responses', {{'OpenAI-Beta': {beta!r}, 'X-Request-Id': str(uuid.uuid4())}})")
        assert (project.run("--openai-url", host.url, "--cache-hosted").code, len(host.requests)) == (
            0,
            calls,
        )


def test_retry_after_is_honoured(project, agent, host):
    ready = []

    def limited(body):
        ready.append(time.monotonic() + 1)
        return "ok" if time.monotonic() >= ready[0] else Raw(429, "{}", headers={"Retry-After": "1"})

    host.script = limited
    agent(ASK)
    assert (project.run("--openai-url", host.url, env=ENV).code, len(host.requests)) == (0, 2)


def test_the_networks_proxy_is_used(project, agent, host):
    agent(ASK)
    env = ENV | {"http_proxy": host.url, "no_proxy": "127.0.0.1"}
    assert project.run("--openai-url", "http://models.invalid/v1", env=env).code == 0
    assert host.posts[0][0] == "http://models.invalid/v1/chat/completions"


@pytest.mark.parametrize(
    ("model", "env"), [("gpt-4o", {}), ("big", {"OPENAI_BASE_URL": "http://models.invalid/v1"})]
)
def test_a_hosted_model_without_the_flag_names_it(project, agent, model, env):
    agent(f"chat(text, '/v1/chat/completions', model={model!r})")
    ran = project.run(env=env)
    assert ran.code == 3
    assert "--hosted openai" in ran.stderr


@pytest.mark.parametrize("password", ["hunter22", "hunter22/x"])
def test_a_password_in_ollamas_address_is_never_shown(project, agent, ollama, tmp_path, password):
    ollama.script = lambda body: Raw(403, "{}")
    agent("chat(text)")
    ran = project.run("--runs", 5, "--ollama-url", ollama.url.replace("//", f"//me:{password}@"))
    assert ran.code == (2 if "/" in password else 3)
    assert all(headers["Authorization"].startswith("Basic ") for _, headers in ollama.posts)
    assert "hunter22" not in left_behind(ran, tmp_path)
