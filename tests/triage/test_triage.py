import json

from hypothesis import given
from hypothesis import strategies as st

from gate.checks.findings import Score
from gate.production.clusters import MOST_CLUSTERS, Clusters, Sample
from tests.fakes.judge import install
from tests.fakes.project import ORDER_CASE

ORDERS, LOGIN = ("orders", {}, "ok"), ("login", {}, "ok")


def clusters(project, *args):
    ran = project.gate("triage", *args, "--json")
    assert ran.code == 0, ran.output
    return json.loads(ran.stdout)["clusters"]


def test_each_kind_of_trouble_is_flagged_largest_first(project, log):
    trace = log.trace
    log(
        *(trace(f"e{n}", f"order {n}", ("orders", {"id": n}, "Error: timeout")) for n in range(3)),
        *(trace(f"r{n}", "again", ORDERS, ORDERS) for n in range(2)),
        trace("long", "many", *(("orders", {"id": n}, "ok") for n in range(21))),
        trace("crash", "boom", answer=None, error={"category": "crash", "message": "KeyError"}),
        trace("down", "meh", good=False),
        trace("fine", "hello", ORDERS, good=True),
    )
    assert [(each["title"], each["count"]) for each in clusters(project, "traces.jsonl")] == [
        ("orders returned an error", 3),
        ("repeated a call to orders", 2),
        ("negative feedback with no tool call", 1),
        ("the run ended in crash", 1),
        ("used too many steps", 1),
    ]


def test_complaints_about_one_subject_are_one_cluster_with_its_word(project, log):
    bad = [
        ("Cancel my subscription", ORDERS),
        ("End the subscription", ORDERS),
        ("Pause my Subscription", LOGIN),
    ]
    good = ["Cancel my order", "Track the order", "Reset my password"]
    log(
        *(log.trace(text, text, call, good=False) for text, call in bad),
        *(log.trace(text, text, ORDERS) for text in good),
    )
    [cluster] = clusters(project, "traces.jsonl")
    assert (cluster["count"], cluster["words"]) == (3, {"subscription": [1, 0]})


def test_one_badly_described_tool_is_one_problem_in_a_log_and_in_a_comment(project, log):
    log(log.trace("a", "x", ORDERS), log.trace("b", "y", LOGIN), log.trace("c", "z"))
    check = json.dumps({"scorer": "tool_calls", "calls": [{"name": "billing"}]})
    [cluster] = clusters(project, "traces.jsonl", "--check", check)
    assert cluster["title"] == "did not call billing"
    assert "called orders where billing was expected" in cluster["variants"]
    project.dataset(ORDER_CASE, {**ORDER_CASE, "id": "again"})
    project.edit("tools.py", "an order is", "a thing is")
    assert "and 1 case like it" in project.run().report
    assert [each["title"] for each in clusters(project, "gate-report")] == ["did not call get_order_status"]


def test_score_runs_any_checks_over_a_log(project, log, ollama):
    log(
        log.trace("a", "x", answer="TRK-1"),
        log.trace("b", "y", answer="No idea"),
        log.trace("c", "z", answer=None),
    )
    project.write("checks.jsonl", '{"scorer": "regex", "pattern": "TRK"}\n{"scorer": "no_tool_calls"}\n')
    install(ollama)
    judge = ["--check", '{"scorer": "judge", "rubric": "Gives a number."}', "--judge-model", "judge"]
    for args in (["--check", "checks.jsonl"], judge):
        ran = project.gate("score", "traces.jsonl", *args, "--json")
        outcomes = {line["id"]: line["outcome"] for line in map(json.loads, ran.stdout.splitlines())}
        assert (ran.code, outcomes) == (1, {"a": "pass", "b": "fail", "c": "unscored"})
    assert project.gate("score", "traces.jsonl").code == 2
    log(log.trace("a", ORDER_CASE["input"]), log.trace("b", "unrelated"))
    assert "1 failed, 1 match no case" in project.gate("score", "traces.jsonl").stdout


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 15)), max_size=150))
def test_clusters_fit_a_page_and_lose_no_trace(failures):
    found = Clusters()
    for category, variant in failures:
        problem = Score(scorer="x", outcome="fail", category=category, signature=f"{category}{variant}")
        found.add(problem, Sample(id="1", input="text", reason=""), None)
    counts = [cluster.count for cluster, _ in found.finish()]
    assert (sum(counts), counts) == (len(failures), sorted(counts, reverse=True))
    assert len(counts) <= MOST_CLUSTERS
