from tests.fakes.project import says


def test_a_stored_run_is_scored_again_without_its_agent(project):
    project.write("agent.py", "def run(text): return 'ok'")
    project.dataset(says("a"), says("b", "fine"))
    assert project.run().code == 1
    project.write("agent.py", "raise SystemExit")

    same = project.gate("score", "gate-report")
    assert same.code == 1, same.output
    assert "0 changed" in same.stdout
    assert 'missing_text: the answer lacks "fine"' in same.stdout

    mended = says("b2", input="b", supersedes="b")
    project.dataset(says("a"), says("b", "fine"), mended)
    now = project.gate("score", "gate-report")
    assert now.code == 0, now.output
    [row] = [row.split() for row in now.stdout.splitlines() if row.startswith("b2")]
    trials = now.cases["b"]["trials"]
    assert row == ["b2", "passing", f"{trials}/{trials}", f"0/{trials}"]

    project.dataset(says("a", input="another question"))
    asked = project.gate("score", "gate-report")
    assert asked.code == 3
    assert "no trial with this input" in asked.stdout
    assert project.gate("score", "nowhere").code == 2


def test_a_regression_against_the_base_stays_one(project):
    project.write("agent.py", "def run(text): return 'ok'")
    project.dataset(says("a"))
    project.commit()
    project.write("agent.py", "def run(text): return 'no'")
    assert project.run("--base", "main").statuses == {"a": "regressed"}
    again = project.gate("score", "gate-report")
    assert again.code == 1
    assert "a regressed" in again.stdout
