"""`gate history`, and running again what failed."""

import json
import shutil
from contextlib import chdir
from itertools import count
from pathlib import Path

import pytest

from gate.dataset.settings import Settings
from gate.run.history import HistoryFolder
from gate.verdict.results import CaseResult, Result
from tests.fakes.project import ORDER_CASE, says


@pytest.fixture
def step(project):
    """Commits, and records a run in which the named cases fail."""
    project.dataset(*map(says, "abcd"))
    project.write(".gitignore", "history\n")
    project.env["GATE_HISTORY_DIR"] = "history"

    numbers = count()

    def record(failing="", flaky=""):
        statuses = {
            id: "failing" if id in failing else "flaky" if id in flaky else "passing" for id in "abcd"
        }
        passed = {"failing": 0, "flaky": 2, "passing": 3}
        cases = [
            CaseResult(id=id, status=each, passed=passed[each], trials=3) for id, each in statuses.items()
        ]
        with chdir(project.root):
            folder = HistoryFolder(Settings(history_dir=Path("history")), None)
            folder.add(folder.record_of(Result(verdict="pass", cases=cases)))
        return project.git("rev-parse", "HEAD")[:7]

    def step(*arguments, commit=True, **more):
        if commit:
            project.write(f"file-{next(numbers)}", "new")
            project.commit()
        return record(*arguments, **more)

    return step


def rows(project):
    ran = project.gate("history")
    assert ran.code == 0, ran.output
    return {line.split()[0]: line for line in ran.stdout.splitlines() if line}, ran


def test_twenty_commits_with_a_rebase_and_a_merge(project, step):
    for n in range(6):
        step(flaky="d" * (n % 2))
    project.git("checkout", "-b", "rebased")
    before_rebase = [step("c"), step("c")]
    project.git("checkout", "-b", "merged", "main")
    step()
    breaks_b = step("b")
    step("b")
    project.git("checkout", "main")
    step("a")
    step()
    breaks_a = step("a")
    step("a")
    project.git("merge", "--no-ff", "merged", "-m", "merge")
    step("ab", commit=False)
    step("ab")
    project.git("checkout", "rebased")
    project.git("rebase", "main")
    breaks_c = step("abc", commit=False)
    step("abc")
    step("abc")

    shown, ran = rows(project)
    assert shown["a"].endswith(breaks_a) and shown["b"].endswith(breaks_b)
    # The first of the two rebased commits was never run.
    assert shown["c"].endswith(f"{breaks_c}, or up to 1 commit earlier")
    assert "3 of 18" in shown["d"] and "d (17% of runs)" in shown["Flakiest"]
    assert "Left out: 2 runs" in ran.stderr
    one = project.gate("history", "c").stdout
    assert f"c has been failing since {breaks_c}" in one and before_rebase[0] not in one

    project.git("checkout", breaks_a + "~")
    assert "failing since" not in rows(project)[1].stdout


def test_a_run_with_uncommitted_edits_is_not_blamed_on_the_commit(project, step):
    step()
    project.write("agent.py", "broken")
    step("a", commit=False)
    shown = project.gate("history", "a").stdout
    assert "+ edits" in shown and "failing since" not in shown
    assert "failing + edits" in rows(project)[0]["a"]


def test_a_shallow_checkout_goes_by_time_and_a_damaged_record_is_named(project, step):
    commits = [step(), step("a"), step("a")]
    (project.root / ".git/shallow").write_text(project.git("rev-parse", "HEAD") + "\n")
    (project.root / "history/branch/1-abc-1-0.json").write_text("{")
    shown, ran = rows(project)
    assert commits[1] in shown["a"] and "1-abc-1-0.json is left out" in ran.stderr


def test_two_gates_at_once_both_leave_their_record_and_later_runs_show_a_trend(project):
    project.commit()
    for process in [project.start("run", "--out", f"report-{n}") for n in range(2)]:
        assert project.finish(process).code == 0
    project.edit("tools.py", "TRK-88213", "nothing")
    project.commit()
    assert project.run().cases["order-status"]["trend"] == [1, 1, 0]
    records = [json.loads(line) for line in project.gate("history", "--json").stdout.splitlines()]
    assert [(record["statuses"], record["tokens"]) for record in records] == [(["passing"], [50])] * 2 + [
        (["failing"], [50])
    ]
    assert project.gate("history", "order-statu").code == 2


def test_the_frozen_sample_opens(project):
    shutil.copytree(Path(__file__).parents[1] / "formats/history-1", project.root / "history")
    [stored] = (project.root / "history/branch").iterdir()
    read = project.gate("history", "--json", "--history-dir", "history").stdout
    assert json.loads(stored.read_text()).items() <= json.loads(read).items()


def test_only_the_cases_that_failed_run_again(project):
    assert project.run("--failed").code == 2
    project.dataset(ORDER_CASE, says("late", "soon"))
    assert project.run().code == 1
    assert project.run("--failed", "--case", "typo").code == 2
    project.edit("tools.py", "shipped", "soon shipped")
    assert project.run("--failed").statuses == {"late": "passing"}
    again = project.run("--failed")
    assert again.code == 0 and "nothing to run" in again.stdout
