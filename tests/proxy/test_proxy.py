import json
import zlib

import pytest

from gate.proxy.cache import comparable
from tests.fakes.ollama import Raw

TOO_LONG = Raw(400, '{"error": "the input length exceeds the context length"}')


def failure(ran):
    return ran.code, ran.trials[0]["trace"]["error"]["category"]


def test_probing_breaks_nothing(project, agent):
    probes = (
        "send('/', method='HEAD'), send('/health'), send('/v1/nothing'), send('/api/tags', method='HEAD')"
    )
    agent(f"[{probes}, send('/api/tags'), chat(text, '/chat/completions')]", "[200, 404, 404, 501, 200, 200]")
    assert project.run().code == 0


@pytest.mark.parametrize("path", ["/v1/responses", "/v1/messages"])
def test_trials_are_cached_apart_where_no_seed_is_taken(project, agent, ollama, path):
    agent(f"chat(text, {path!r})")
    for _ in range(2):
        assert (project.run("--runs", 3).code, len(ollama.requests)) == (0, 3)


def test_embeddings_are_shared_by_trials_and_are_no_step(project, agent, ollama):
    ollama.routes["/api/embed"] = lambda body: {"embeddings": [[0.5]]}
    agent("send('/api/embed', {'model': 'fake', 'input': text})")
    ran = project.run("--runs", 3)
    assert (ran.code, [path for path, _ in ollama.posts].count("/api/embed")) == (0, 1)
    assert not ran.trials[0]["trace"].get("steps")
    ollama.routes["/api/embed"] = lambda body: Raw(403, "{}")
    assert project.run("--no-cache").code == 3


def test_a_decision_is_cached_under_its_models_digest(project, agent, ollama):
    ollama.routes["/v1/systemone"] = lambda body: {"answers": {}}
    agent("send('/v1/systemone', {'model': 'fake', 'state': text})")
    for digest, calls in [("a", 1), ("a", 1), ("b", 2)]:
        ollama.models["fake:latest"] = digest
        assert (project.run().code, [path for path, _ in ollama.posts].count("/v1/systemone")) == (0, calls)


def test_an_agent_cannot_change_the_model_behind_a_digest(project, agent, ollama):
    agent("[send('/api/create', {'model': 'fake', 'from': 'fake', 'system': 'Shout.'}), chat(text)]")
    ran = project.run()
    assert (ran.code, ollama.posts) == (2, [])
    assert "--model NAME=SOURCE" in ran.stderr


def test_the_id_of_a_reference_is_content():
    def request(kind, id):
        return comparable({"input": [{"type": kind, "id": id}]})

    assert request("item_reference", "a") != request("item_reference", "b")
    assert request("function_call", "a") == request("function_call", "b")


def test_an_entry_that_no_longer_parses_is_a_miss(project, agent, ollama, tmp_path):
    agent("chat(text)")
    project.run("--cache-dir", tmp_path / "kept")
    for path in tmp_path.glob("kept/*/*"):
        path.write_bytes(zlib.compress(zlib.decompress(path.read_bytes()).partition(b"\n")[0] + b"\n{}"))
    assert (project.run("--cache-dir", tmp_path / "kept").code, len(ollama.requests)) == (0, 2)


@pytest.mark.parametrize("path", ["/api/chat", "/v1/chat/completions", "/v1/responses", "/v1/messages"])
def test_an_overflow_fails_the_trial_though_the_agent_goes_on(project, agent, ollama, path):
    ollama.context = 64
    ollama.script = lambda body: TOO_LONG if body.get("truncate") is False else "about half a prompt"
    agent(f"[chat(text, {path!r}), 'fine']", "fine")
    ran = project.run()
    assert failure(ran) == (1, "context_overflow")
    assert "(64 tokens)" in ran.stdout


def test_a_reply_that_pushes_the_prompt_out_is_an_overflow(project, agent, ollama):
    ollama.context = 23
    agent("chat(text)")
    assert failure(project.run()) == (1, "context_overflow")
    agent("chat(text, truncate=True)")
    assert project.run().code == 0


def misses(ran):
    return [note for note in ran.result.get("notes", []) if "cache misses" in note]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("f'Due {datetime.datetime.now() + datetime.timedelta(9)}.'", "a timestamp"),
        ("f'Request {uuid.uuid4()}'", "a random id"),
        ("', '.join(random.sample('abcdefghijkl', 12))", "the order of items"),
    ],
)
def test_what_varies_between_trials_is_named(project, agent, text, kind):
    agent(f"chat({text})")
    [note] = misses(project.run("--runs", 2))
    assert "messages[0].content" in note
    assert kind in note


def test_a_date_in_a_later_call_is_named_on_the_rerun(project, agent):
    agent("[chat(text), chat('Today is ' + os.environ['DAY'])]")
    assert misses(project.run(env={"DAY": "2030-01-01"})) == []
    [note] = misses(project.run(env={"DAY": "2030-01-02"}))
    assert json.dumps("2030-01-02") in note


def test_edits_and_the_trial_number_raise_no_alarm(project, agent):
    for prompt in ("Refund within 30 days", "Refund within 60 days", "within 60 days Refund"):
        agent(f"chat({prompt!r}, options={{'seed': int(os.environ['GATE_TRIAL'])}})")
        ran = project.run("--runs", 2)
        assert (ran.code, misses(ran)) == (0, [])
