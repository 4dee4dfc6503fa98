"""Comparing with the base: a git revision, or a stored run."""

import json
import os
import shlex
import shutil
import sys

import pytest

from tests.fakes.ollama import order_model, seed_of
from tests.fakes.project import ORDER_CASE, says


def by_trial(rule):
    """An agent that calls no model, and passes when `rule` of the trial's number `n` and its input holds."""
    return (
        f"import os\ndef run(text):\n n = int(os.environ['GATE_TRIAL'])\n return 'ok' if {rule} else 'no'\n"
    )


def test_a_damaged_tool_is_a_regression_with_its_cause_and_a_replay(project):
    project.commit()
    project.edit("tools.py", "an order is", "a thing is")
    project.git("add", "tools.py")
    index = (project.root / ".git/index").read_bytes()
    ran = project.run("--base", "main")
    assert (ran.code, ran.statuses) == (1, {"order-status": "regressed"}), ran.output
    example = ran.cases["order-status"]["example"]
    diff = ["- Find where an order is.", "+ Find where a thing is."]
    assert example["changes"] == [{"what": "the description of the tool get_order_status", "diff": diff}]
    assert (example["path"], example["passing_path"]) == ([], ["get_order_status(order_id=1043)"])
    assert "\n".join(diff) in ran.report
    assert (project.root / ".git/index").read_bytes() == index
    assert project.git("status", "--porcelain") == "M  tools.py"
    again = project.gate(*shlex.split(example["replay"])[1:])
    assert again.code == 1
    assert "cached" in again.stdout
    assert "I cannot help with that." in again.stdout


def test_a_harmless_edit_is_green_and_the_base_costs_no_model_call(project, ollama):
    project.commit()
    project.edit("agent.py", "of a bookstore.", "of a bookstore. Be brief.")
    ran = project.run("--base", "HEAD")
    assert (ran.code, ran.statuses) == (0, {"order-status": "passing"})
    assert all("Be brief" in request["messages"][0]["content"] for request in ollama.requests)


def test_a_change_that_the_model_cannot_see_costs_nothing_even_on_a_flaky_suite(project, ollama):
    ollama.script = lambda body: "Hmm." if seed_of(body) % 8 == 0 else order_model(body)
    project.dataset(*({**ORDER_CASE, "id": f"case-{n}"} for n in range(8)))
    project.commit()
    project.run("--base", "HEAD")
    ollama.requests.clear()
    project.edit("agent.py", "SYSTEM =", "# a comment\nSYSTEM =")
    ran = project.run("--base", "HEAD")
    assert (ran.code, ollama.requests) == (0, [])
    assert "flaky" in ran.statuses.values()
    assert ran.result["suite"]["pass_rate"]["base"] == ran.result["suite"]["pass_rate"]["head"]


def test_every_status(project):
    names = ["passing", "flaky", "fixed", "regressed", "known", "waived"]
    waiver = {"waive": "waived", "reason": "known", "until": "2999-01-01"}
    project.dataset(*map(says, names), waiver)
    project.write(
        "agent.py", by_trial("text in ('passing', 'regressed', 'new') or (text == 'flaky' and n % 4 != 1)")
    )
    project.commit()
    project.dataset(*map(says, [*names, "failing", "new"]), waiver)
    project.write(
        "agent.py", by_trial("text in ('passing', 'fixed', 'new') or (text == 'flaky' and n % 4 != 1)")
    )
    ran = project.run("--base", "main")
    assert (ran.code, ran.statuses) == (1, {name: name for name in [*names, "failing", "new"]})
    # The suspects' extra trials are left out of this.
    assert ran.result["suite"]["pass_hat_k"][0] == pytest.approx((3 + 2 / 3) / 8, abs=1e-3)


def test_a_partial_fall_that_stays_above_the_floor_is_caught_by_pairs(project):
    project.dataset(says("a"))
    project.write("agent.py", by_trial("True"))
    project.commit()
    project.write("agent.py", by_trial("n % 5 not in (1, 3)"))
    ran = project.run("--base", "main")
    assert (ran.code, ran.statuses) == (1, {"a": "regressed"})
    assert "on fresh pairs" in ran.cases["a"]["why"]


@pytest.mark.parametrize("how", ["import fails", "command fails"])
def test_a_base_that_cannot_run_is_said_and_the_higher_floor_applies(project, how):
    project.dataset(says("a"))
    project.write("agent.py", "import gone")
    project.commit()
    project.write("agent.py", by_trial("n % 2"))
    command = ["--agent-cmd", f"{sys.executable} -c 'import agent; print(agent.run(0))'"] * (
        how == "command fails"
    )
    ran = project.run("--base", "main", *command)
    assert (ran.code, ran.statuses, ran.result["base"]) == (1, {"a": "failing"}, None)
    assert "floor of 90%" in ran.stdout
    assert ran.result["notes"][0].startswith("The base c")


def test_a_changed_model_is_a_change_under_test(project, ollama):
    ollama.models["worse:latest"] = "2" * 64
    ollama.script = lambda body: "No." if body["model"] == "worse" else order_model(body)
    project.edit("agent.py", '"fake"', 'os.environ["GATE_MODEL"]')
    project.write("gate.toml", 'agent = "agent:run"\nmodel = "fake"')
    project.commit()
    project.edit("gate.toml", "fake", "worse")
    ran = project.run("--base", "main")
    assert ran.statuses == {"order-status": "regressed"}
    assert ran.cases["order-status"]["example"]["changes"][0]["what"] == "the model"


def test_a_base_on_another_hosted_api_is_not_run_on_the_heads(project):
    project.dataset(says("a"))
    project.write("agent.py", by_trial("n % 2"))
    project.write("gate.toml", 'agent = "agent:run"\nopenai_url = "http://127.0.0.1:1/v1"')
    project.commit()
    project.write("gate.toml", 'agent = "agent:run"')
    ran = project.run("--base", "main")
    assert (ran.code, ran.statuses, ran.result["base"]) == (1, {"a": "failing"}, None)
    assert "another hosted API" in ran.result["notes"][0]


def test_the_base_runs_its_own_code_from_a_subfolder_and_an_absolute_path(project):
    project.write("lib/brain.py", by_trial("True"))
    project.write("agent.py", "from brain import run")
    project.dataset(says("a"))
    (project.root / "app").mkdir()
    for name in ("agent.py", "gate.toml", "regression-dataset.jsonl"):
        (project.root / name).rename(project.root / "app" / name)
    project.commit()
    project.write("lib/brain.py", by_trial("False"))
    lib, project.root = project.root / "lib", project.root / "app"
    assert project.run(
        "--base", "main", env={"PYTHONPATH": os.pathsep.join([str(lib), os.environ.get("PYTHONPATH", "")])}
    ).statuses == {"a": "regressed"}


@pytest.mark.parametrize("checkout", ["merge", "head", "queue"])
def test_github_supplies_the_base_to_a_shallow_checkout(project, tmp_path, checkout):
    project.commit()
    project.git("checkout", "-b", "feature")
    project.edit("tools.py", "an order is", "a thing is")
    head = project.commit()
    project.git("checkout", "main")
    project.dataset(ORDER_CASE, {**ORDER_CASE, "id": "added-on-main"})
    base = project.commit()
    project.git("checkout", "-b", "merged")
    project.git("merge", "--no-edit", "feature")
    branch = "feature" if checkout == "head" else "merged"
    project.git("clone", "--depth=1", "--branch", branch, project.root.as_uri(), str(tmp_path / "clone"))
    project.root = tmp_path / "clone"
    event = {"pull_request": {"number": 7, "head": {"sha": head}, "base": {"sha": base}}}
    if checkout == "queue":
        event = {"merge_group": {"head_sha": head, "base_sha": base}}
    (tmp_path / "event.json").write_text(json.dumps(event))
    ran = project.run(env={"GITHUB_REPOSITORY": "o/r", "GITHUB_EVENT_PATH": str(tmp_path / "event.json")})
    assert (ran.code, set(ran.statuses.values()), ran.result["weakenings"]) == (1, {"regressed"}, []), (
        ran.output
    )
    assert project.git("rev-list", "--all", "--count") == "1"


def test_a_stored_run_is_a_base(project, tmp_path):
    project.dataset(ORDER_CASE, {**ORDER_CASE, "id": "second"})
    project.run()
    shutil.copytree(project.root / "gate-report", tmp_path / "stored")
    assert project.run("--baseline", "gate-report").code == 0
    project.dataset(ORDER_CASE)
    assert "the case second was deleted" in project.run("--baseline", tmp_path / "stored").stdout
    project.edit("tools.py", "an order is", "a thing is")
    ran = project.run("--baseline", tmp_path / "stored", "--allow-weakening")
    assert (ran.code, ran.statuses) == (1, {"order-status": "regressed"})
    assert project.run("--baseline", tmp_path).code == 2


def test_one_failure_is_red_for_a_critical_check_and_tolerated_otherwise(project):
    project.write("agent.py", by_trial("n != 2"))
    project.dataset(
        says("plain"), says("vital", checks=[{"scorer": "contains", "value": "ok", "critical": True}])
    )
    assert project.run().statuses == {"plain": "flaky", "vital": "failing"}


def test_what_the_time_budget_leaves_open_is_undecided_and_a_red_still_comes_first(project):
    project.dataset(says("a"), says("b"))
    slow = "import os, time\ndef run(text):\n if text + os.environ['GATE_TRIAL'] > 'b1': time.sleep(60)\n"
    project.write("agent.py", slow + " return 'ok'")
    ran = project.run("--time-budget", 5, "--jobs", 1)
    assert (ran.code, ran.statuses["b"]) == (3, "undecided")
    project.write("agent.py", slow + " return 'ok' if text == 'b' else 'no'")
    ran = project.run("--time-budget", 8, "--jobs", 1)
    assert (ran.code, ran.statuses) == (1, {"a": "failing", "b": "undecided"})


def test_a_base_that_only_crashes_does_not_excuse_a_flaky_head(project):
    project.dataset(says("a"))
    project.write("agent.py", "def run(text): return open('ignored by git').read()")
    project.commit()
    project.write("agent.py", by_trial("True"))
    assert project.run("--base", "main").statuses == {"a": "fixed"}
    project.write("agent.py", by_trial("n % 3"))
    ran = project.run("--base", "main")
    assert (ran.code, ran.result["base"]) == (1, None)


def test_the_replay_command_holds_no_key(project):
    project.edit("tools.py", "an order is", "a thing is")
    assert "k3y" not in project.run("--judge-url", "http://u:k3y@127.0.0.1:1/v1?key=k3y").report


@pytest.mark.parametrize("how", ["editable install", "workspace link", "absolute path"])
def test_a_command_on_the_base_does_not_reach_the_heads_code(project, tmp_path, how):
    project.dataset(says("a"))
    project.write("core/brain.py", "print('ok')")
    project.write(".gitignore", "node_modules")
    (project.root / "node_modules/@shop").mkdir(parents=True)
    (project.root / "node_modules/@shop/core").symlink_to("../../core")
    project.commit()
    project.write("core/brain.py", "print('no')")
    (tmp_path / "script.py").write_text(
        f"import sys; sys.path.append({str(project.root)!r}); import core.brain"
    )
    command = {
        "editable install": f"{sys.executable} {tmp_path}/script.py",
        "workspace link": f"{sys.executable} node_modules/@shop/core/brain.py",
        "absolute path": f"cd '{project.root}' && {sys.executable} core/brain.py",
    }
    assert project.run("--base", "main", "--agent-cmd", command[how]).statuses == {"a": "regressed"}
