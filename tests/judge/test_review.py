import json
import sys

import pexpect

from tests.fakes.project import says


def labels(project):
    return [json.loads(line) for line in (project.root / "regression-labels.jsonl").read_text().splitlines()]


def test_review_in_a_terminal_hides_the_verdict_and_overrules_it(project):
    assert project.run().code == 0
    command = ["-m", "gate", "review", "--author", "tester"]
    terminal = pexpect.spawn(
        sys.executable, command, cwd=project.root, env=project.env, encoding="utf-8", timeout=120
    )
    terminal.expect_exact("[q]uit")
    assert "get_order_status(order_id=1043)" in terminal.before
    assert "I say" not in terminal.before
    for typed, then in [("x", "[q]uit"), ("f", "Gives the tracking number."), ("n", "Why")]:
        terminal.sendline(typed)
        terminal.expect_exact(then)
    terminal.sendline("That number is another customer's.")
    terminal.expect_exact("The machine said: pass (I say yes.)")
    terminal.expect_exact("you said fail")
    terminal.expect(pexpect.EOF)
    [label] = labels(project)
    assert (label["author"], label["verdict"], label["rubrics"][0]["verdict"]) == ("tester", "fail", "fail")
    ran = project.run()
    assert ran.code == 1
    assert "tester: That number is another customer's." in ran.stdout
    assert "Nothing is left" in project.gate("review").stdout
    project.edit("tools.py", "shipped as", "went out as")
    assert project.run().code == 0


def test_a_label_that_passes_a_failure_counts_only_once_merged_and_cannot_be_removed(project):
    project.write("agent.py", "def run(text): return 'fine'")
    project.dataset(says("a"))
    project.commit()
    assert project.run().code == 1
    project.gate("review", input="p\nFine means ok.\n")
    project.env["GATE_MIN_PASS_RATE"] = "0.5"
    ran = project.run("--base", "main")
    assert ran.code == 1
    assert "passes a run of a: Fine means ok." in ran.stdout
    project.commit()
    assert project.run("--base", "main").code == 0
    project.write("regression-labels.jsonl", "")
    assert project.gate("check").code == 1


def test_the_sample_mixes_random_runs_with_doubtful_ones(project):
    project.write(
        "agent.py",
        "import os\ndef run(text): return 'no' if os.environ['GATE_TRIAL'] + text == '1c7' else 'ok'",
    )
    project.dataset(*(says(f"c{n}") for n in range(30)))
    project.run()
    project.gate("review", "--count", 4, input="p\n\n" * 4)
    assert [label["case"] for label in labels(project) if label["machine"] == "fail"] == ["c7"]
    assert len(labels(project)) == 4


def test_a_label_that_agrees_with_a_critical_failure_keeps_it_critical(project):
    answer = "'no' if os.environ['GATE_TRIAL'] == '1' else 'TRK'"
    project.write("agent.py", f"import os\ndef run(text): return {answer}")
    project.edit("regression-dataset.jsonl", '"scorer"', '"critical": true, "scorer"')
    assert project.run("--runs", 1).code == 1
    project.gate("review", input="f\nn\nNo number.\n")
    assert project.run().code == 1


def test_a_production_trace_that_matches_a_case_is_scrubbed_too(project):
    trace = {"input": "Where is my order 1043?", "answer": "TRK-1 goes to ada@mail.test, SSN 078-05-1120."}
    project.write("traces.jsonl", json.dumps(trace) + "\n")
    project.gate(
        "review", "traces.jsonl", "--dataset", "regression-dataset.jsonl", input="p\nIt is ada@mail.test.\n"
    )
    [label] = labels(project)
    assert label["case"] == "order" and "TRK-1" in label["rubrics"][0]["exhibit"]["answer"]
    assert "ada@" not in json.dumps(label) and "1120" not in json.dumps(label)
