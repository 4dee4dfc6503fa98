"""Whole runs on a model that tells its odds."""

import json
import random
import re
from itertools import count
from math import log

import pytest

from tests.fakes.ollama import Raw, call, seed_of
from tests.fakes.project import ORDER_CASE

OTHER = (
    ',\n    {"type": "function", "function": {"name": "check_stock", "description": "Count copies."}}]\n\ndef'
)
LOOKS_UP = {"scorer": "tool_calls", "calls": [{"name": "get_order_status"}]}
DOUBT = "get_order_status 100% → 70%, else check_stock"


def model(body):
    """A percentage in the first tool's description is the chance that it is called."""
    luck = random.Random(seed_of(body)).random()
    if body["messages"][-1]["role"] == "tool":
        odds = {"Your": 0.5, "The": 0.5} if "chatty" in json.dumps(body["tools"]) else {"Your": 1}
        tokens = [("Your" if luck < odds["Your"] else "The", odds), *sure(" order: TRK-88213")]
        message = {"content": "".join(text for text, _ in tokens)}
    else:
        chance = int((re.findall(r"(\d+)%", json.dumps(body["tools"])) or [100])[0]) / 100
        start, end = ("get", "_order_status") if luck < chance else ("check", "_stock")
        odds = {"get": chance, "check": 1 - chance}
        tokens = [*sure('{"name": "'), (start, odds), *sure(end, '", "arguments": {"order_id": 1043}}')]
        message = {"content": "", "tool_calls": [{"id": "1", **call(start + end, order_id=1043)}]}
    told = [
        {"token": text, "logprob": log(odds[text])}
        | {"top_logprobs": [{"token": t, "logprob": log(p)} for t, p in odds.items() if p][:rivals]}
        for text, odds in tokens
        for rivals in [body.get("top_logprobs", 0)]
    ]
    reply = {"message": {"role": "assistant", **message}, "done": True, "eval_count": len(tokens) + 1}
    return Raw(200, json.dumps(reply | ({"logprobs": told} if body.get("logprobs") else {})) + "\n")


def sure(*texts):
    return [(text, {text: 1}) for text in texts]


@pytest.fixture(autouse=True)
def with_odds(project, ollama):
    ollama.routes["/api/show"] = lambda _: {"parameters": "temperature 1\ntop_p 1"}
    ollama.script = model
    project.edit("tools.py", "]\n\ndef", OTHER)
    project.commit()


def edited(project, description, *flags):
    project.edit("tools.py", "Find where an order is.", description)
    return project.run("--base", "HEAD", *flags)


def screening(ran):
    return [each["outcome"] for each in ran.trials if each["side"] == "head" and each["trial"] <= 3]


@pytest.mark.parametrize("base_is_cached", [False, True])
def test_a_mild_fall_is_found_though_every_screening_trial_passed(project, base_is_cached):
    project.dataset({**ORDER_CASE, "id": "late-parcel"})
    project.commit()
    if base_is_cached:
        project.run()
    ran = edited(project, "70%")
    assert (screening(ran), ran.statuses) == (["pass"] * 3, {"late-parcel": "regressed"})
    assert all(DOUBT in text for text in (ran.stdout, ran.report))
    assert project.gate("score", "gate-report").code == 1


def test_a_doubt_that_no_trial_bears_out_is_listed_and_green(project):
    project.dataset({**ORDER_CASE, "checks": ORDER_CASE["checks"][:1]})
    project.commit()
    ran = edited(project, "70%")
    assert (ran.statuses, 3 < ran.cases["order-status"]["trials"] < 20) == ({"order-status": "passing"}, True)
    assert all(DOUBT in text and "hang on a doubtful step" in text for text in (ran.stdout, ran.report))


def test_doubt_about_wording_costs_no_trial(project):
    ran = edited(project, "chatty")
    assert (ran.code, ran.cases["order-status"]["trials"], "doubtful" in ran.report) == (0, 3, False)
    assert "if it chose the wrong tool" in ran.report


def test_a_step_that_was_as_doubtful_before_costs_no_trial(project):
    project.dataset({**ORDER_CASE, "checks": ORDER_CASE["checks"][:1]})
    project.edit("tools.py", "Count copies.", "Count 72% of copies.")
    project.commit()
    ran = edited(project, "70%")
    assert (ran.cases["order-status"]["trials"], "72% → 70%" in ran.report) == (3, True)


def test_without_odds_the_report_claims_no_more_than_trials_show(project, ollama):
    ollama.script = lambda body: model({**body, "logprobs": False})
    assert "wrong tool" not in edited(project, "chatty").report


def failed_trials(project, *checks):
    project.dataset({**ORDER_CASE, "checks": list(checks)})
    project.commit()
    ran = edited(project, "0%")
    assert ran.code == 1
    return [each for each in ran.trials if each["side"] == "head"]


def test_a_confirming_trial_stops_once_it_has_failed(project):
    trials = failed_trials(project, {**LOOKS_UP, "order": "exact"}, ORDER_CASE["checks"][0])
    calls = [sum(step["kind"] == "model" for step in each["trace"]["steps"]) for each in trials]
    assert (calls[:3], set(calls[3:])) == ([2, 2, 2], {1})
    assert [(score["outcome"], score["category"]) for score in trials[-1]["scores"]] == [
        ("fail", "extra_call")
    ]
    assert project.gate("score", "gate-report").code == 1
    project.dataset({**ORDER_CASE, "checks": ORDER_CASE["checks"][:1]})
    assert project.gate("score", "gate-report").code == 0


def test_a_turn_that_only_leads_up_to_the_input_cannot_fail_a_trial(project, ollama):
    said = [{"role": role, "content": role} for role in ("user", "assistant")]
    thanks = {"role": "user", "content": "Thanks"}
    project.dataset({"id": "thanks", "input": [*said, thanks], "checks": [{"scorer": "no_tool_calls"}]})

    thanked = count()

    def slips_once(body):
        is_quiet = body["messages"][-1] == thanks and next(thanked) > 0
        return "Welcome." if is_quiet else model(body)

    ollama.script = slips_once
    case = project.run("--conversation", "text").cases["thanks"]
    assert case["passed"] + 1 == case["trials"] > 3


def test_a_server_that_refuses_to_tell_odds_is_asked_without(project, ollama):
    refusal = Raw(400, '{"error": "unknown field logprobs"}')
    ollama.script = lambda body: refusal if body.get("logprobs") else model(body)
    assert project.run().statuses == {"order-status": "passing"}


def test_a_stored_base_with_no_further_trials_makes_no_promise_of_them(project):
    project.run("--out", "before")
    project.edit("tools.py", "Find where an order is.", "chatty")
    suite = project.run("--baseline", "before").result["suite"]
    assert max(suite["blind_above"], suite["blind_above_in_calls"]) < 0.5


@pytest.mark.parametrize(
    "checks",
    [
        [LOOKS_UP],
        [
            {**LOOKS_UP, "order": "exact"},
            {"scorer": "forbidden_tools", "names": ["check_stock"], "args": {"a": 1}, "critical": True},
        ],
    ],
)
def test_a_trial_goes_on_while_its_rest_could_count(project, checks):
    trials = failed_trials(project, *checks)
    assert len(trials) > 3
    assert all(each["trace"]["answer"] for each in trials)
