import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gate.github.comment import post_comment
from gate.github.event import Context
from tests.fakes.github import HEAD, LOGINS, PULL_REQUEST, REPOSITORY, FakeGitHub, Fault

OLDER, NEWER = "a" * 40, "b" * 40


@pytest.fixture
def github():
    with FakeGitHub() as server:
        yield server


def post(github, body, name="gate", **changes):
    fields = {"pull_request": PULL_REQUEST, "head_sha": HEAD, "token": "workflow-token"} | changes
    return post_comment(Context(repository=REPOSITORY, api_url=github.url, **fields), name, body)


def shown(github):
    return [comment["body"].split("\n")[0] for comment in github.comments]


@pytest.mark.parametrize("token", ["workflow-token", "app-token", "personal-token"])
def test_a_later_run_updates_its_own_comment_on_any_page_and_nobody_elses(github, token):
    assert post(github, "red", token=token) is None
    marked = github.comments.pop()["body"]
    for login in {"stranger", "other-app[bot]", *LOGINS.values()} - {LOGINS[token]}:
        github.add_comment(marked, login)
    for _ in range(230):
        github.add_comment("chatter", LOGINS[token])
    others = shown(github)
    github.add_comment(marked, LOGINS[token])

    assert post(github, "green", token=token) is None
    assert shown(github) == [*others, "green"]


def test_a_copied_marker_is_not_taken_for_the_gates_comment(github):
    post(github, "red")
    github.comments[0]["user"]["login"] = "stranger"
    post(github, "green")
    assert shown(github) == ["red", "green"]


def test_a_marker_quoted_in_another_gates_report_does_not_count(github):
    post(github, "first", name="one")
    post(github, github.comments.pop()["body"], name="two")
    post(github, "second", name="one")
    assert shown(github) == ["first", "second"]


@settings(derandomize=True, max_examples=15, deadline=None)
@given(names=st.lists(st.text(), min_size=2, max_size=2, unique=True), text=st.text())
def test_each_name_keeps_one_comment_whatever_the_text(names, text):
    with FakeGitHub() as github:
        for body in ("old", "new"):
            for number, name in enumerate(names):
                assert post(github, f"{body} {number}\n{text}", name=name) is None
        assert shown(github) == ["new 0", "new 1"]


@pytest.mark.parametrize(
    ("tip", "newer_run", "older_run"),
    [(NEWER, None, None), (NEWER, 1, 2), (HEAD, 2, 1)],
    ids=["no run ids", "runs started out of order", "a third commit has been pushed"],
)
def test_an_older_commit_never_overwrites_a_newer_one(github, tip, newer_run, older_run):
    github.head = tip
    post(github, "older", head_sha=OLDER, run_id=older_run)
    assert post(github, "newer", head_sha=NEWER, run_id=newer_run) is None
    assert "newer commit, bbbbbbb" in post(github, "older", head_sha=OLDER, run_id=older_run)
    assert shown(github) == ["newer"]


def test_the_spare_from_a_race_is_removed(github):
    post(github, "red")
    github.add_comment(github.comments[0]["body"], "github-actions[bot]")
    assert post(github, "green") is None
    assert shown(github) == ["green"]


def test_a_comment_deleted_in_the_meantime_is_posted_anew(github):
    post(github, "red")
    github.faults.append(Fault("PATCH", 404))
    assert post(github, "green") is None
    assert shown(github)[-1] == "green"


@pytest.mark.parametrize(
    "fault",
    [
        Fault("GET", 503),
        Fault("POST", 500),
        Fault("POST", 502, applied=True),
        Fault("POST", 0, applied=True),
        Fault("POST", 429, {"Retry-After": 0}),
        Fault("POST", 403, {"Retry-After": 0}),
        Fault("GET", 403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1}),
    ],
)
def test_a_passing_fault_is_retried_without_a_duplicate(github, fault):
    github.faults.append(fault)
    assert post(github, "red") is None
    assert (shown(github), github.faults) == (["red"], [])


def test_a_lasting_outage_is_given_up_on(github):
    github.faults += [Fault("GET", 503)] * 10
    assert "503 Service Unavailable. Run the job again" in post(github, "red")
    assert len(github.requests) == 4


def test_a_long_rate_limit_is_not_waited_for(github):
    reset = int(time.time()) + 3600
    github.faults.append(Fault("GET", 403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": reset}))
    assert "rate limit" in post(github, "red")
    assert len(github.requests) == 1


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"token": "read-only-token"}, "pull-requests: write"),
        ({"token": "expired"}, "GITHUB_TOKEN is valid"),
        ({"token": None}, "GITHUB_TOKEN is not set"),
        ({"token": "s3cret\nmore"}, "Check GITHUB_API_URL and GITHUB_TOKEN"),
    ],
)
def test_a_refusal_says_what_to_do(github, changes, advice):
    problem = post(github, "red", **changes)
    assert advice in problem
    assert "s3cret" not in problem
    assert github.comments == []


def test_a_locked_conversation_is_not_blamed_on_permissions(github):
    github.locked = True
    assert post(github, "red").endswith('issue is locked.". Unlock the conversation.')


def test_on_enterprise_server_an_app_finds_its_own_comment():
    with FakeGitHub(enterprise_server=True) as github:
        for body in ("red", "green"):
            assert post(github, body, token="app-token") is None
        assert shown(github) == ["green"]


def test_an_answer_that_is_not_githubs_does_not_raise(github):
    github.faults.append(Fault("GET", 200, body="a proxy's login page"))
    assert "Check GITHUB_API_URL" in post(github, "red")


def test_the_largest_report_fits_with_its_marker(github):
    assert post(github, "x" * 60_000, name="n" * 10_000) is None
    assert "422" in post(github, "x" * 70_000)


def test_netrc_does_not_replace_the_token(github, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert post(github, "red") is None
