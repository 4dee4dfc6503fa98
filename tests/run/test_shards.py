"""More than one machine: shards, and several servers."""

import json
import random
import time

import pytest

from gate.dataset.cases import Case
from gate.dataset.settings import Settings
from gate.verdict import shards
from gate.verdict.decide import decide
from gate.verdict.ledger import Ledger, Rule
from gate.verdict.results import CaseResult, Result, verdict_of
from gate.verdict.schedule import Schedule
from gate.verdict.weakening import Policy
from tests.fakes.github import FakeGitHub
from tests.fakes.ollama import FakeOllama, Raw, order_model
from tests.fakes.project import says


@pytest.fixture
def sharded(project):
    project.write("agent.py", "def run(text): return 'no' if text == 'c' else 'ok'")
    project.dataset(*map(says, "abcde"))
    return project


def shard(project, part, *more, **options):
    return project.run("--shard", part, "--out", f"parts/{part[0]}", *more, **options).code


def test_shards_merge_into_one_verdict_and_one_comment(sharded, tmp_path):
    with FakeGitHub() as github:
        env = github.env(tmp_path)
        assert [shard(sharded, part, env=env) for part in ("1/2", "2/2")] == [1, 0]
        assert not github.comments
        ran = sharded.gate("merge", "parts", env=env)
        assert len(github.comments) == 1
    assert (ran.code, ran.statuses) == (1, dict.fromkeys("abde", "passing") | {"c": "failing"})
    assert ran.result["suite"]["pass_hat_k"][0] == pytest.approx(0.8, abs=1e-3)
    assert len(ran.trials) == ran.result["cost"]["trials"]
    assert sharded.run("--baseline", "gate-report").statuses["c"] == "known"


def test_a_missing_or_mismatched_shard_is_never_green(sharded):
    assert sharded.gate("merge", "parts").code == 3
    assert shard(sharded, "2/2") == 0
    ran = sharded.gate("merge", "parts")
    assert (ran.code, ran.statuses["c"]) == (3, "undecided")
    assert "shard 1 of 2" in ran.stderr
    assert shard(sharded, "1/2", "--case", "a") == 0
    assert sharded.gate("merge", "parts").code == 2


def test_more_shards_than_cases(project):
    assert [shard(project, part) for part in ("1/2", "2/2")] == [0, 0]
    assert project.gate("merge", "parts").statuses == {"order-status": "passing"}


def merged_verdict(rng, base, head, of):
    cases = {str(n): Case.model_validate(says(str(n))) for n in range(60)}
    whole = Policy(Settings(), cases, dict.fromkeys(cases, Rule()))
    results = []
    for index in range(1, of + 1):
        ledger = Ledger(shards.part(whole, index, of).rules, 3, 0.01, True, len(cases))
        schedule = Schedule(ledger)
        while requests := schedule.next():
            for request in requests:
                rate = head if request.side == "head" else base
                ledger.record(request, "pass" if rng.random() < rate else "fail")
        rows = []
        for id, (status, _) in decide(ledger).items():
            counts, table = ledger.tables[id].counts, ledger.tables[id]
            seen = {"base_passed": counts.base_passed, "base_trials": len(table.base)}
            rows.append(CaseResult(id=id, status=status, passed=counts.passed, trials=table.length, **seen))
        described = shards.describe(whole, index, of, ledger, None)
        results.append(Result(verdict=verdict_of(rows, False, None), cases=rows, shard=described))
    return shards.merge(results).verdict


def test_broken_settings_replace_the_named_gates_green_and_no_shard_posts(sharded, tmp_path):
    with FakeGitHub() as github:
        env = github.env(tmp_path) | {"GATE_NAME": "support"}
        assert sharded.run("--case", "a", env=env).code == 0
        green = json.dumps(github.comments)
        sharded.write("gate.toml", "agent = ")
        assert shard(sharded, "1/2", env=env) == 2
        assert json.dumps(github.comments) == green
        assert sharded.gate("merge", "parts", env=env).code == 2
        assert len(github.comments) == 1
        assert "gate.toml:1" in json.dumps(github.comments)


def test_many_small_shards_keep_the_guarantee_and_still_see_a_broad_slip():
    rng = random.Random(1)
    assert [merged_verdict(rng, 0.95, 0.95, 20) for _ in range(100)].count("pass") >= 99
    assert [merged_verdict(rng, 0.99, 0.84, 20) for _ in range(20)].count("regression") >= 18


def test_servers_share_the_load_and_one_may_fail(project, ollama):
    # A server that answers at once is never busy, and would get every call.
    ollama.script = lambda body: time.sleep(0.05) or order_model(body)
    with FakeOllama() as second:
        both = ("--ollama-url", ollama.url, "--ollama-url", second.url, "--no-cache", "--runs", 16)
        assert project.run(*both).code == 0
        assert len(ollama.requests) + len(second.requests) == 32
        assert ollama.requests and second.requests
        second.script = lambda body: Raw(503, json.dumps({"error": "busy"}))
        ran = project.run(*both)
        assert ran.code == 0
        assert f"went on without {second.url}" in ran.stdout
        second.models["fake:latest"] = "3" * 64
        assert "different versions of fake" in project.run(*both).stderr
