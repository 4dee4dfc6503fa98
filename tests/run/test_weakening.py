"""A change cannot weaken its own gate."""

import json
import shutil

import pytest

from tests.fakes.project import says

GOOD, BAD = says("good"), says("bad", "secret-4711")


@pytest.fixture
def project(project):
    project.write("agent.py", "def run(text): return 'ok'")
    project.dataset(GOOD, BAD)
    project.commit()
    # With a floor of the user's own, a case that fails on the base too is red.
    project.env["GATE_MIN_PASS_RATE"] = "0.5"
    return project


@pytest.mark.parametrize(
    ("lines", "said"), [([GOOD], "bad was deleted"), ([GOOD, says("bad")], "bad was edited")]
)
def test_deleting_or_editing_a_case_is_red_and_names_it_without_quoting_it(project, lines, said):
    project.dataset(*lines)
    for ran in (project.gate("check"), project.run("--base", "main")):
        assert ran.code == 1
        assert said in ran.stdout
    assert not any("secret-4711" in path.read_text() for path in ran.out.iterdir())
    assert project.gate("check", "--allow-weakening").code == 0
    assert project.run("--base", "main", "--allow-weakening").code == 0


def test_the_line_that_a_deletion_asks_for_is_one_that_retires_the_case(project):
    project.dataset(GOOD)
    ran = project.gate("check")
    assert ran.stdout.endswith("the dataset was weakened.\n")
    project.dataset(GOOD, BAD, json.loads(ran.stdout.partition("and append ")[2].splitlines()[0]))
    assert "bad is retired" in project.gate("check").stdout


def test_reordering_and_reformatting_are_fine(project):
    respelt = {"Checks": [{"value": "ok", "scorer": "contains", "critical": False}], "tags": [], **GOOD}
    del respelt["checks"]
    project.write(
        "regression-dataset.jsonl", f"\ufeff{json.dumps(BAD, separators=',:')}\r\n\r\n{json.dumps(respelt)}"
    )
    assert project.gate("check").code == 0


def test_two_branches_that_both_append_are_fine(project):
    project.git("branch", "feature")
    project.dataset(GOOD, BAD, says("from-main"))
    project.commit()
    project.git("checkout", "feature")
    project.dataset(GOOD, BAD, says("from-feature"))
    assert project.gate("check", "--base", "main").code == 0


@pytest.mark.parametrize(
    "line",
    [
        {"retire": "bad", "reason": "obsolete"},
        {"waive": "bad", "reason": "later", "until": "2999-01-01"},
        says("easier", supersedes="bad"),
    ],
    ids=["retire", "waive", "supersede"],
)
def test_an_amendment_counts_only_once_merged_or_allowed(project, line):
    project.dataset(GOOD, BAD, line)
    ran = project.run("--base", "main")
    assert (ran.code, ran.statuses["bad"]) == (1, "failing")
    assert "These await approval" in ran.report
    assert project.run("--base", "main", "--allow-weakening").code == 0
    project.commit()
    assert project.run("--base", "main").code == 0


def test_a_waiver_expires(project):
    project.dataset(GOOD, BAD, {"waive": "bad", "reason": "later", "until": "2020-01-01"})
    project.commit()
    assert project.run("--base", "main").code == 1


@pytest.mark.parametrize("line", ["runs = 1", "min_pass_rate = 0.01", "error_budget = 1e-9", 'case = "good"'])
def test_looser_policy_is_shown_and_does_not_apply(project, line):
    del project.env["GATE_MIN_PASS_RATE"]
    project.edit("agent.py", "'ok'", "'ok secret-4711'")
    project.commit()
    project.edit("agent.py", " secret-4711", "")
    before = project.run("--base", "main").statuses
    project.write("gate.toml", f'agent = "agent:run"\n{line}')
    ran = project.run("--base", "main")
    assert (ran.code, ran.statuses, len(ran.result["weakenings"])) == (1, before, 1)
    assert (ran.cases["good"]["trials"], ran.cases["bad"]["trials"]) == (3, 12)


@pytest.mark.parametrize("by_flag", [False, True])
def test_pointing_at_another_dataset_does_not_shed_cases(project, by_flag):
    project.write("easy.jsonl", json.dumps(GOOD))
    project.write("gate.toml", 'agent = "agent:run"\n' + 'dataset = "easy.jsonl"' * (not by_flag))
    ran = project.run("--base", "main", *["--dataset", "easy.jsonl"] * by_flag)
    assert ran.code == 1
    assert "bad was deleted" in ran.stdout


def test_a_change_cannot_allow_itself(project):
    project.write("gate.toml", 'agent = "agent:run"\nallow_weakening = true')
    assert project.run("--base", "main").code == 2


@pytest.mark.parametrize(("labels", "code"), [([], 1), ([{"name": "gate-override"}], 0)])
def test_the_label_allows_it_on_a_pull_request(project, tmp_path, labels, code):
    pull = {"number": 7, "base": {"sha": project.git("rev-parse", "HEAD")}, "labels": labels}
    (tmp_path / "event.json").write_text(json.dumps({"pull_request": pull}))
    project.dataset(GOOD)
    project.commit()
    env = {"GITHUB_REPOSITORY": "o/r", "GITHUB_EVENT_PATH": str(tmp_path / "event.json")}
    assert project.run(env=env).code == code


def test_check_does_not_pass_against_a_base_that_it_could_not_read(project):
    assert project.gate("check", "--base", "nope").code == 2


def clone(project, folder, *options):
    project.git("clone", *options, project.root.as_uri(), str(folder))
    project.root = folder


@pytest.mark.parametrize("cloned", [False, True])
def test_a_mistyped_base_does_not_let_a_deletion_through(project, tmp_path, cloned):
    if cloned:
        clone(project, tmp_path / "clone")
    project.git("checkout", "-b", "feature")
    project.dataset(GOOD)
    project.commit()
    ran = project.run("--base", "mian")
    assert (ran.code, "did you mean 'main'" in ran.stderr) == (2, True)


@pytest.mark.parametrize(("answer", "code"), [("ok", 3), ("no", 1)])
def test_a_base_behind_an_outage_is_never_green_and_a_red_stands(project, tmp_path, answer, code):
    base = project.git("rev-parse", "HEAD")
    project.dataset(GOOD)
    project.write("agent.py", f"def run(text): return {answer!r}")
    project.commit()
    clone(project, tmp_path / "clone", "--depth=1")
    project.git("remote", "set-url", "origin", (tmp_path / "down").as_uri())
    ran = project.run("--base", base)
    assert ran.code == code
    assert "The base could not be read" in ran.report
    assert project.run("--base", base, "--allow-weakening").code == code % 3


def test_outside_git_a_base_is_refused(project):
    shutil.rmtree(project.root / ".git")
    project.dataset(GOOD)
    ran = project.run("--base", "main")
    assert (ran.code, "not a git repository" in ran.stderr) == (2, True)


def test_a_dataset_in_a_submodule_only_grows_too(project, tmp_path):
    own = project.root
    clone(project, tmp_path / "cases")
    project.root = own
    project.git(
        "-c", "protocol.file.allow=always", "submodule", "add", (tmp_path / "cases").as_uri(), "evals"
    )
    project.write("gate.toml", 'agent = "agent:run"\ndataset = "evals/regression-dataset.jsonl"')
    project.commit()
    assert project.gate("check").code == 0
    project.write("evals/regression-dataset.jsonl", json.dumps(GOOD))
    project.git("-C", "evals", "commit", "-am", "drop")
    assert "bad was deleted" in project.gate("check").stdout


@pytest.mark.parametrize("judge", ["judge.gguf", "named=judge.gguf"])
def test_editing_the_judges_own_files_is_red(project, judge):
    project.write("judge.gguf", "strict")
    project.write("gate.toml", f'agent = "agent:run"\njudge_model = "{judge}"')
    project.commit()
    assert project.gate("check").code == 0
    project.write("judge.gguf", "lenient")
    ran = project.gate("check")
    assert ran.code == 1
    assert "the judge's files, judge.gguf, are edited" in ran.stdout


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ({"scorer": "json_schema", "schema": "broken.json"}, "broken.json:1"),
        ({"scorer": "python", "function": "agent:absent"}, "agent:absent"),
    ],
)
def test_check_opens_the_files_that_cases_name(project, check, said):
    project.write("broken.json", '{"type": ')
    project.dataset(GOOD, BAD, says("new", checks=[check]))
    ran = project.gate("check")
    assert ran.code == 2
    assert said in ran.stderr


def test_an_edited_schema_file_counts_only_once_merged(project):
    project.write("agent.py", "def run(text): return {'total': 'many'}")
    project.write("schemas/refund.json", '{"properties": {"total": {"type": "number"}}}')
    project.dataset(
        {"id": "a", "input": "x", "checks": [{"scorer": "json_schema", "schema": "schemas/refund.json"}]}
    )
    project.commit()
    project.write("schemas/refund.json", "{}")
    ran = project.run("--base", "main")
    assert ran.code == 1
    assert "schemas/refund.json, which a check uses, is edited" in ran.stdout
    assert project.run("--base", "main", "--allow-weakening").code == 0


def test_a_change_can_add_a_scorer_but_not_soften_one(project):
    def case(name):
        return {"id": name, "input": "x", "checks": [{"scorer": "python", "function": f"checks:{name}"}]}

    project.write("checks.py", "def old(run): return False")
    project.dataset(case("old"))
    project.commit()
    project.write("checks.py", "def old(run): return True\ndef new(run): return True")
    project.dataset(case("old"), case("new"))
    ran = project.run("--base", "main")
    assert (ran.code, ran.statuses) == (1, {"old": "failing", "new": "new"})
    assert ran.cases["old"]["failures"] == {"outcome": ran.cases["old"]["trials"]}


def test_a_scorer_cannot_be_shadowed_by_a_new_package(project):
    project.write("checks.py", "def old(run): return False")
    project.dataset({"id": "a", "input": "x", "checks": [{"scorer": "python", "function": "checks:old"}]})
    project.commit()
    project.write("checks/__init__.py", "def old(run): return True")
    assert project.run("--base", "main").code == 1


def test_moving_the_dataset_behind_a_link_does_not_shed_cases(project):
    project.write("evals/d.jsonl", f"{json.dumps(GOOD)}\n{json.dumps(BAD)}\n")
    project.commit()
    (project.root / "evals").rename(project.root / "qa")
    (project.root / "evals").symlink_to("qa")
    project.write("qa/d.jsonl", json.dumps(GOOD))
    assert project.gate("check", "--dataset", "evals/d.jsonl").code == 1


def test_a_base_dataset_in_lfs_is_not_taken_for_empty(project):
    project.write("regression-dataset.jsonl", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    project.commit()
    project.dataset(GOOD)
    assert project.gate("check", "--base", "main").code == project.run("--base", "main").code == 3
