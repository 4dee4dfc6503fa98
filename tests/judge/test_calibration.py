import json
import random
from pathlib import Path

import pytest

from benchmarks.judge import read_items, write_labels
from gate.scoring.judge.trust import agreement
from tests.fakes.judge import answer_of, install, judge_calls, ruling

NQ = Path(__file__).parents[3] / "shared/data/nq301-human-judgements/items.jsonl"


def label(project, count, is_good=lambda n: n % 2):
    """Labels whose answers read "TRK" where the person passed them, and "TRK?" where not."""
    lines = []
    for n in range(count):
        verdict = "pass" if is_good(n) else "fail"
        exhibit = {"request": f"question {n}", "answer": "TRK" if is_good(n) else "TRK?"}
        rubrics = [{"rubric": "tracking", "verdict": verdict, "exhibit": exhibit}]
        lines.append(
            {"trace": str(n), "verdict": verdict, "author": "test", "reason": "r", "rubrics": rubrics}
        )
    project.write("regression-labels.jsonl", "".join(json.dumps(line) + "\n" for line in lines))


def scoring(doubtful):
    return lambda body: ruling({"TRK?": doubtful}.get(answer_of(body), 0.95 * ("TRK" in answer_of(body))))


def test_labels_make_a_judge_trusted_until_its_model_changes(project, ollama):
    label(project, 30)
    install(ollama, scoring(0.2))
    assert project.run().result["judges"][0]["standing"] == "trusted"
    install(ollama, scoring(0.96))
    assert project.run().result["judges"][0]["standing"] == "trusted"
    ollama.models["judge:latest"] = "b" * 64
    ran = project.run()
    assert (ran.code, ran.result["judges"][0]["standing"]) == (3, "untrusted")


def test_a_reworded_rubric_is_measured_again_on_the_same_labels(project, ollama):
    label(project, 30)
    project.run()
    ollama.requests.clear()
    project.edit("regression-dataset.jsonl", "Gives the", "States the")
    assert project.run().result["judges"][0]["held_out"]["both_pass"] == 15
    assert len(judge_calls(ollama)) == 31


def test_a_threshold_is_tuned_on_some_labels_and_measured_on_the_others(project, ollama):
    label(project, 100)
    install(ollama, scoring(0.75))
    [found] = map(json.loads, project.gate("calibrate", "--json").stdout.splitlines())
    held_out = found["held_out"]
    assert (found["threshold"], held_out["kappa"], found["standing"]) == (pytest.approx(0.85), 1, "trusted")
    assert found["tuned_on"] + held_out["both_pass"] + held_out["both_fail"] == 100


def test_judges_are_compared_with_hints(project, ollama):
    label(project, 30)
    ollama.models["lenient:latest"] = "c" * 64
    ollama.script = lambda body: scoring(0.2 if body["model"] == "judge" else 0.9)(body)
    ran = project.gate("calibrate", "--judge-model", "judge", "--judge-model", "lenient")
    good, lenient = ran.stdout.splitlines()[-2:]
    assert ("1.000" in good, good.split()[-1], lenient.split()[-1]) == (True, "trusted", "untrusted")
    assert 'a person said fail to "TRK?"' in ran.stdout


def test_a_change_cannot_discredit_the_judge_with_its_own_labels(project):
    project.commit()
    project.edit("tools.py", "an order is", "a thing is")
    label(project, 30)
    ran = project.run("--base", "main")
    assert (ran.code, ran.result["judges"][0]["standing"]) == (1, "not yet calibrated")


def test_the_kappa_interval_holds_the_truth_about_as_often_as_it_says():
    rng, covered = random.Random(1), 0
    cells = [("pass", "pass"), ("pass", "fail"), ("fail", "pass"), ("fail", "fail")]
    for _ in range(500):
        low, high = agreement(rng.choices(cells, [0.4, 0.1, 0.1, 0.4], k=40)).kappa_interval
        covered += low <= 0.6 <= high
    assert 0.93 <= covered / 500 <= 0.99


@pytest.mark.skipif(not NQ.exists(), reason="needs the NQ301 judgements")
def test_recorded_gpt4_verdicts_on_nq301(project):
    write_labels(project.root / "nq.jsonl", read_items(NQ), [])
    project.write("gate.toml", "")
    lines = project.gate("calibrate", "--labels", "nq.jsonl", "--json").stdout.splitlines()
    found = next(each for each in map(json.loads, lines) if each["judge"] == "gpt-4 (recorded)")["held_out"]
    assert (found["agreement"], found["kappa"]) == (0.848, 0.695)
    assert [found[key] for key in ("both_pass", "both_fail", "too_lenient", "too_strict")] == [
        679,
        582,
        89,
        137,
    ]


def test_a_change_cannot_erase_merged_labels_from_the_calibration(project):
    label(project, 30)
    project.commit()
    with (project.root / "regression-labels.jsonl").open("a") as file:
        for n in range(30):
            print(
                json.dumps({"trace": str(n), "verdict": "fail", "author": "test", "reason": "r"}), file=file
            )
    assert project.run("--base", "main").result["judges"][0]["held_out"]["both_pass"] == 15
