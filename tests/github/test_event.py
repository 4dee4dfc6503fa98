import json

import pytest

from gate.errors import BadInput
from gate.github.event import Context, read_context
from tests.fakes.github import FakeGitHub, Fault

HEAD, BASE, MERGE = "a" * 40, "b" * 40, "c" * 40


@pytest.fixture
def read(tmp_path):
    def read(event, **env):
        path = tmp_path / "event.json"
        path.write_text(event if isinstance(event, str) else json.dumps(event))
        return read_context({"GITHUB_REPOSITORY": "acme/shop", "GITHUB_EVENT_PATH": str(path)} | env)

    return read


@pytest.mark.parametrize("env", [{}, {"GITHUB_REPOSITORY": "acme/shop", "GITHUB_TOKEN": "codespace"}])
def test_outside_actions_there_is_no_context(env):
    assert read_context(env) is None


def test_a_pull_request(read):
    pull = {"number": 7, "head": {"sha": HEAD}, "base": {"sha": BASE}, "labels": [{"name": "slow", "id": 1}]}
    context = read(
        {"number": 7, "before": "d" * 40, "pull_request": pull},
        GITHUB_EVENT_NAME="pull_request",
        GITHUB_SHA=MERGE,
        GITHUB_API_URL="https://git.example/api/v3/",
        GITHUB_SERVER_URL="https://git.example",
        GITHUB_RUN_ID="12",
        GITHUB_RUN_ATTEMPT="1",
        GITHUB_TOKEN="s3cret\n",
    )
    assert context == Context(
        repository="acme/shop",
        api_url="https://git.example/api/v3",
        server_url="https://git.example",
        pull_request=7,
        head_sha=HEAD,
        base_sha=BASE,
        labels=("slow",),
        run_url="https://git.example/acme/shop/actions/runs/12",
        run_id=12,
        token="s3cret",
    )
    assert "s3cret" not in repr(context) + context.model_dump_json()


@pytest.mark.parametrize(
    ("event", "env"),
    [({"number": 7}, {}), ({"pull_request": {"number": 7}}, {}), ({}, {"GITHUB_REF": "refs/pull/7/merge"})],
)
def test_the_least_that_describes_a_pull_request(read, event, env):
    assert read(event, GITHUB_TOKEN="", **env) == Context(repository="acme/shop", pull_request=7)


@pytest.mark.parametrize(
    ("event", "head", "base"),
    [
        ({"merge_group": {"head_sha": HEAD, "base_sha": BASE}}, HEAD, BASE),
        ({"before": BASE, "after": MERGE}, MERGE, BASE),
        ({"before": "0" * 40, "after": MERGE}, MERGE, None),
        ({"schedule": "0 3 * * *"}, MERGE, None),
    ],
)
def test_events_without_a_pull_request(read, event, head, base):
    context = read(event, GITHUB_SHA=MERGE)
    assert (context.pull_request, context.head_sha, context.base_sha) == (None, head, base)


@pytest.mark.parametrize(
    ("event", "env", "cause"),
    [
        ("{", {}, "Invalid JSON"),
        ({"before": "--output=x"}, {}, "base_sha"),
        ({}, {"GITHUB_RUN_ID": "soon"}, "run_id"),
        ({}, {"GITHUB_EVENT_PATH": "missing.json"}, "missing.json: No such file"),
    ],
)
def test_a_broken_event_names_its_cause(read, event, env, cause):
    with pytest.raises(BadInput, match=cause):
        read(event, **env)


def test_pull_request_target_is_refused_since_its_checkout_is_not_the_change(read):
    with pytest.raises(BadInput, match="Trigger the gate on `pull_request`"):
        read({"number": 7}, GITHUB_EVENT_NAME="pull_request_target")


@pytest.mark.parametrize(
    ("attempt", "faults", "label"),
    [
        ("1", [], "then"),
        ("2", [], "now"),
        ("2", [Fault("GET", 503)], "then"),
        ("2", [Fault("GET", 403)], "then"),
        ("2", [Fault("GET", 200, body="a proxy's login page")], "then"),
    ],
)
def test_a_re_run_asks_for_the_labels_as_they_are_now(read, attempt, faults, label):
    with FakeGitHub() as github:
        github.labels, github.faults = ["now"], list(faults)
        env = {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": "read-only-token", "GITHUB_RUN_ATTEMPT": attempt}
        context = read({"pull_request": {"number": 7, "labels": [{"name": "then"}]}}, **env)
    assert context.labels == (label,)
