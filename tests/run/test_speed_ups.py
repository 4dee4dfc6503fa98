"""What makes a run quick must not change what it finds."""

import asyncio
import threading

import pytest

from gate.proxy.pace import Parallelism, TimeShare
from gate.run.order import CaseOrder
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


@pytest.mark.parametrize(("saturated", "expected"), [(True, "aaabbbcc"), (False, "aabbabcc")])
def test_another_case_begins_only_while_the_server_has_room(saturated, expected):
    order, begun = CaseOrder(lambda: saturated), []

    async def trial(case):
        async with order.turn(case):
            begun.append(case)
            await asyncio.sleep(0.01)

    async def all_at_once():
        await asyncio.gather(*map(trial, "aabbabcc"))

    asyncio.run(all_at_once())
    assert "".join(begun) == expected


@pytest.mark.parametrize(
    ("second", "found"), [((0, 2, 4), True), ((0, 3.1, 5), False), ((3, 4, 5), None), ((0, 4, 4), None)]
)
def test_streams_show_whether_a_server_writes_several_replies_at_once(second, found):
    parallelism = Parallelism(None)
    parallelism.streamed(0, 1, 3)
    parallelism.streamed(*second)
    assert parallelism.found is found


def test_certificates_that_were_read_ahead_are_each_trials_own(project):
    source = """
        import certifi, ssl
        def run(text):
            import colorsys
            made = [ssl.create_default_context(cafile=certifi.where()) for _ in range(3)]
            is_whole = all(each.check_hostname and each.get_ca_certs() for each in made)
            made[0].check_hostname = False
            was_read_ahead = hasattr(ssl.create_default_context, "__wrapped__")
            return f"ok {is_whole} {len(set(map(id, made)))} {was_read_ahead}"
    """
    project.write("agent.py", source)
    project.dataset(says("a"))
    answers = [trial["trace"]["answer"] for trial in project.run("--jobs", 1, "--python", "gate").trials]
    assert answers == ["ok True 3 False", "ok True 3 True", "ok True 3 True"]
