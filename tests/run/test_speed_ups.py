"""What makes a run quick must not change what it finds."""

import threading

from gate.proxy.pace import TimeShare
from tests.fakes.ollama import order_model
from tests.fakes.project import ORDER_CASE, says


def test_calls_that_overlap_share_the_time():
    clock = iter([0, 0, 2, 6, 10])
    share = TimeShare(lambda: next(clock))
    with share.measured() as long, share.measured() as short:
        pass
    assert (long(), short()) == (0.8, 0.5)


def test_lanes_are_added_while_trials_wait_on_the_model(project, ollama):
    together = threading.Barrier(6)
    ollama.script = lambda body: (together.wait(60), order_model(body))[1]
    assert project.run("--runs", 6, "--jobs", 6).code == 0


def test_a_time_budget_uses_no_time_that_was_shared(project, ollama):
    together = threading.Barrier(2)
    ollama.script = lambda body: (together.wait(60), order_model(body))[1]
    project.run("--runs", 2)
    inside, most = [], []

    def alone(body):
        inside.append(body)
        most.append(len(inside))
        threading.Event().wait(0.05)
        inside.pop()
        return order_model(body)

    ollama.script = alone
    project.dataset({**ORDER_CASE, "checks": [{"scorer": "budget", "max_seconds": 100}]})
    assert project.run("--runs", 2).result["cost"]["model_calls"] == 4
    assert max(most) == 1
    assert project.run("--runs", 2).result["cost"]["model_calls"] == 0


def test_a_librarys_late_imports_are_kept_and_the_users_own_are_not(project):
    source = """
        import sys
        def run(text):
            before = [name for name in ("colorsys", "mine") if name in sys.modules]
            import colorsys, mine
            return f"ok {before}"
    """
    project.write("agent.py", source)
    project.write("mine.py", "")
    project.dataset(says("a"))
    answers = [trial["trace"]["answer"] for trial in project.run("--jobs", 1).trials]
    assert answers == ["ok []", "ok ['colorsys']", "ok ['colorsys']"]
