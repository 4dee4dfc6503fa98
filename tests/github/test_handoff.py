"""`gate comment`, in a workflow_run job."""

import json
import os

import pytest

from gate.scoring.stored import MAX_UPLOADED_BYTES
from gate.verdict.results import Result
from tests.fakes.github import HEAD, PULL_REQUEST, REPOSITORY, FakeGitHub, Fault
from tests.report.samples import passing, red

RED = Result(verdict="regression", cases=[red("a")], commit="f" * 40, run_url="https://elsewhere.example")
GREEN = Result(verdict="pass", cases=[passing("a")])


@pytest.fixture
def github():
    with FakeGitHub() as server:
        # Another fork of the same owner has the same commit, on the same branch.
        server.branch, server.forks = "fix/a&b", {99: "fork/other", PULL_REQUEST: "fork/shop"}
        yield server


@pytest.fixture
def comment(project, github, tmp_path):
    def comment(result, *args, token="workflow-token", **run):
        if result:
            project.write("artifact/result.json", result.model_dump_json())
        project.write("artifact/report.md", "@everyone")
        env = github.env(tmp_path, token=token) | {"GITHUB_SHA": "d" * 40, "GITHUB_RUN_ID": "900"}
        origin = {
            "id": 50,
            "event": "pull_request",
            "conclusion": "failure",
            "head_sha": HEAD,
            "head_branch": "fix/a&b",
            "head_repository": {"full_name": "fork/shop"},
            "pull_requests": [],
        }
        (tmp_path / "event.json").write_text(json.dumps({"workflow_run": origin | run}))
        return project.gate("comment", "artifact", *args, env=env | {"GITHUB_EVENT_NAME": "workflow_run"})

    return comment


def body(github):
    (only,) = github.comments
    return only["body"]


def test_the_event_says_where_and_about_what(comment, github):
    github.faults.append(Fault("GET", 502))
    assert comment(RED).code == 0
    assert body(github).startswith("### ❌ Failed")
    assert f"Commit `{HEAD[:7]}`" in body(github)
    assert f"(https://github.com/{REPOSITORY}/actions/runs/50)" in body(github)
    assert not [word for word in ("fffffff", "elsewhere", "@everyone") if word in body(github)]


def test_an_older_run_never_overwrites_a_newer_one(comment, github):
    comment(RED)
    assert "newer run" in comment(GREEN, id=49).stderr
    assert "no open pull request" in comment(GREEN, id=51, head_sha="a" * 40).stderr
    assert "Failed" in body(github)
    comment(GREEN, id=52)
    assert "Passed" in body(github) and "did not succeed" in body(github)


@pytest.mark.parametrize("kind", ["missing", "damaged", "huge", "link", "pipe"])
def test_an_unusable_artifact_is_undecided(comment, github, project, kind):
    project.write("green.json", GREEN.model_dump_json())
    path = project.root / "artifact/result.json"
    path.parent.mkdir()
    {
        "missing": lambda: None,
        "damaged": lambda: path.write_text('{"verdict": "@everyone"}'),
        "huge": lambda: path.write_text(GREEN.model_dump_json() + " " * MAX_UPLOADED_BYTES),
        "link": lambda: path.symlink_to(project.root / "green.json"),
        "pipe": lambda: os.mkfifo(path),
    }[kind]()
    assert comment(None).code == 2
    assert body(github).startswith("### ⚠️ Undecided")


def test_the_artifact_cannot_choose_which_comment_it_writes(comment, github):
    nightly = GREEN.model_copy(update={"name": "nightly"})
    comment(GREEN)
    assert comment(nightly).code == 2
    assert body(github).startswith("### ⚠️ Undecided") and "nightly" not in body(github)
    assert comment(nightly, "--name", "nightly").code == 0
    assert "`nightly`" in github.comments[1]["body"]


def test_two_pull_requests_from_one_branch_get_no_guess(comment, github):
    github.forks[8] = "fork/shop"
    assert "Close all but one" in comment(RED).stderr
    assert github.comments == []


def test_exit_codes_tell_of_the_comment(comment, github, project):
    assert comment(RED, event="push").code == 0
    assert comment(RED, token="read-only-token").code == 3
    assert "`workflow_run`" in project.gate("comment", "artifact").stderr
    assert github.comments == []
