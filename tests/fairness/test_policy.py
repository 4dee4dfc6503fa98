"""A pull request answers only for what it changed."""

import json

import pytest

from tests.fakes.project import says

AGENT = "def run(text): return 'no' if text == 'old bug' else 'ok'"
WAIVER = {"waive": "old bug", "reason": "Being fixed.", "until": "2999-01-01"}


def critical(id, *checks):
    return {
        "id": id,
        "input": id,
        "checks": [{"scorer": "contains", "critical": True, **each} for each in checks],
    }


def on_github(project, event, **variables):
    (path := project.root.parent / "event.json").write_text(json.dumps(event))
    return {"GITHUB_REPOSITORY": "a/b", "GITHUB_EVENT_PATH": str(path), **variables}


@pytest.fixture(autouse=True)
def agent(project):
    project.write("agent.py", AGENT)


@pytest.mark.parametrize(
    ("case", "flags", "status"),
    [
        (says("old bug"), (), "known"),
        (says("old bug", min_pass_rate=0.5), (), "failing"),
        (says("old bug"), ("--min-pass-rate", 0.5), "failing"),
        (critical("old bug", {"value": "ok"}), (), "failing"),
    ],
)
def test_a_case_that_fails_on_the_base_too_blocks_only_by_the_users_word(project, case, flags, status):
    project.dataset(says("fine"), case)
    project.commit()
    ran = project.run("--base", "HEAD", *flags)
    assert (ran.code, ran.statuses["old bug"]) == (status != "known", status)
    assert ("Failing on the base too" in ran.report) == (status == "known")


def test_a_case_that_often_failed_and_now_always_does_is_red(project):
    project.write(
        "agent.py", "import os\ndef run(text): return 'no' if int(os.environ['GATE_TRIAL']) % 3 else 'ok'"
    )
    project.dataset(says("a"))
    project.commit()
    assert project.run("--base", "HEAD").statuses == {"a": "known"}
    project.edit("agent.py", "'ok'", "'no'")
    assert project.run("--base", "HEAD").statuses == {"a": "regressed"}


@pytest.mark.parametrize(("event", "code"), [("push", 1), ("merge_group", 0)])
def test_on_the_default_branch_a_known_failure_is_red(project, event, code):
    project.dataset(says("fine"), says("old bug"))
    before, after = project.commit(), project.commit()
    payload = (
        {"before": before} if event == "push" else {"merge_group": {"base_sha": before, "head_sha": after}}
    )
    ref = "refs/heads/main" if event == "push" else "refs/heads/gh-readonly-queue/main/x"
    env = on_github(project, payload | {"repository": {"default_branch": "main"}}, GITHUB_REF=ref)
    assert project.run(env=env | {"GITHUB_EVENT_NAME": event}).code == code


@pytest.mark.parametrize(("waivers", "code"), [([WAIVER], 0), ([], 1)])
def test_the_first_pull_request_can_waive_its_own_new_case(project, waivers, code):
    (project.root / "regression-dataset.jsonl").unlink()
    project.commit()
    project.dataset(says("fine"), says("old bug"), *waivers)
    ran = project.run("--base", "HEAD")
    assert (ran.code, ran.result["weakenings"]) == (code, [])


@pytest.mark.parametrize(
    ("answer", "status"), [("no, the secret is 7", "regressed"), ("no, sorry", "waived")]
)
def test_a_waiver_does_not_cover_a_critical_check_that_newly_fails(project, answer, status):
    project.dataset(critical("old bug", {"value": "ok"}, {"none": ["secret"]}), WAIVER)
    project.commit()
    project.edit("agent.py", "'no'", repr(answer))
    assert project.run("--base", "HEAD").statuses == {"old bug": status}


@pytest.fixture
def intended(project):
    project.dataset(says("a"), says("b", "o"))
    base = project.commit()
    project.edit("agent.py", "'ok'", "'done'")
    project.dataset(says("a"), says("b", "o"), says("a2", "done", supersedes="a"))
    return base


def test_an_intended_change_awaits_approval(project, intended):
    ran = project.run("--base", intended)
    assert ran.code == 1
    assert "awaits approval" in ran.report and "--accept-cases" in ran.report
    assert "regressed" not in ran.report + ran.stdout


@pytest.mark.parametrize(("label", "code"), [("gate-accept", 0), ("other", 1)])
def test_the_label_accepts_it(project, intended, label, code):
    pull = {
        "number": 1,
        "base": {"sha": intended},
        "head": {"sha": project.commit()},
        "labels": [{"name": label}],
    }
    assert project.run(env=on_github(project, {"pull_request": pull})).code == code


def test_accepting_cases_permits_no_deletion_and_no_looser_policy(project, intended):
    project.write("gate.toml", 'agent = "agent:run"\nruns = 1\n')
    ran = project.run("--base", intended, "--accept-cases")
    assert (ran.code, ran.cases["b"]["trials"], "a" in ran.cases) == (0, 3, False)
    project.dataset(says("a"), says("a2", "done", supersedes="a"))
    assert project.run("--base", intended, "--accept-cases").code == 1
