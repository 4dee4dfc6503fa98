"""Checks against public data sets with known answers."""

import json
from pathlib import Path

import pytest

from gate.trace.logs import read_log
from tests.scoring.runs import call, case, grade, run

DATA = Path(__file__).parents[3] / "shared/data"
pytestmark = pytest.mark.skipif(not DATA.exists(), reason="the public data is not here")
WRITES = [
    *("book_reservation", "cancel_reservation", "send_certificate"),
    *("update_reservation_baggages", "update_reservation_flights", "update_reservation_passengers"),
]


def writes_check(task):
    calls = [{"name": a["name"], "args": a["kwargs"]} for a in task["actions"] if a["name"] in WRITES]
    return {"scorer": "tool_calls", "calls": calls, "order": "exact", "among": WRITES, "ignore_errors": True}


def pattern(value):
    """In BFCL, an object lists the values allowed for each key, and "" means that it may be left out."""
    if isinstance(value, dict):
        return {key: choice(allowed) for key, allowed in value.items()}
    return [pattern(item) for item in value] if isinstance(value, list) else value


def choice(allowed):
    values = [pattern(value) for value in allowed if value != ""]
    if not values:
        return {"$absent": True}
    return {"$optional": {"$any_of": values}} if "" in allowed else {"$any_of": values}


def instance(value, pick):
    if isinstance(value, dict):
        picked = {key: allowed[pick % len(allowed)] for key, allowed in value.items()}
        return {key: instance(item, pick) for key, item in picked.items() if item != ""}
    return [instance(item, pick) for item in value] if isinstance(value, list) else value


def damaged(value):
    """The value with each of its leaves spoilt in turn."""
    if isinstance(value, dict) and value:
        return [value | {key: bad} for key in value for bad in damaged(value[key])]
    if isinstance(value, list) and value:
        return [
            [*value[:at], bad, *value[at + 1 :]] for at in range(len(value)) for bad in damaged(value[at])
        ]
    return [value * 3 + 7919 if type(value) in (int, float) else f"{value}?"]


def test_every_bfcl_answer_passes_its_right_calls_and_fails_damaged_ones():
    files = sorted((DATA / "bfcl-v4/possible_answer").iterdir())
    answers = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    right, wrong = [], []
    for answer in answers:
        truth = [item for each in answer["ground_truth"] for item in each.items()]
        calls = [{"name": name, "args": pattern(args), "no_other_args": True} for name, args in truth]
        check = {"scorer": "tool_calls", "calls": calls, "order": "any_order", "no_other_calls": True}
        expected = case(check, id=answer["id"])
        widest = max(len(allowed) for _, args in truth for allowed in args.values())
        ways = [
            [call(name, instance(args, pick)) for name, args in reversed(truth)] for pick in range(widest)
        ]
        right += [(expected, run(*way)) for way in ways]
        first, *rest = ways[0]
        spoilt = [[call(first.name, args)] for args in [*damaged(first.args), first.args | {"extra": 1}]]
        spoilt += [[], [first, first], [call("other", first.args)]]
        spoilt += [
            [call(first.name, {k: v for k, v in first.args.items() if k != key})]
            for key in first.args
            if all("" not in args.get(key, [""]) for _, args in truth)
        ]
        wrong += [(expected, run(*steps, *rest)) for steps in spoilt]
    print(len(answers), "answers,", len(right), "right runs,", len(wrong), "damaged runs")
    assert len(answers) == 600
    for pairs, outcome in ((right, "pass"), (wrong, "fail")):
        scored = zip(pairs, grade(*pairs), strict=True)
        assert [(each.id, score.reason) for (each, _), [score] in scored if score.outcome != outcome] == []


def test_checks_on_the_write_calls_agree_with_the_reward_of_tau_bench():
    runs = json.loads((DATA / "tau-bench-airline/gpt-4o-airline.json").read_text())
    pairs = []
    for each in runs:
        check = writes_check(each["info"]["task"])
        pairs.append((case(check), read_log({"messages": each["traj"]}, "run")))
    outcomes = [score.outcome for [score] in grade(*pairs)]
    agreed = sum(
        got == ("pass" if each["reward"] else "fail") for got, each in zip(outcomes, runs, strict=True)
    )
    print(agreed, "of", len(runs), "agree")
    assert len(runs) == 200
    assert agreed >= 195
