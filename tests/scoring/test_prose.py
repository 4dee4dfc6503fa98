"""An answer is read as a person reads it."""

import json
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.scoring.runs import ends, run

SAMPLES = Path(__file__).parents[3] / "shared/wrong-results/answers.jsonl"


def has(value, **more):
    return {"scorer": "contains", "value": value, **more}


def word(value):
    return has(value, whole_words=True)


def lacks(value, **more):
    return {"scorer": "contains", "none": [value], **more}


def number(value, **more):
    return {"scorer": "number", "value": value, **more}


OK = {"scorer": "json_values", "values": {"ok": True}}
READINGS = [
    (has("Oslo"), "<think>Oslo?</think>Bergen.", "missing_text"),
    (has("Oslo"), "Perhaps Oslo.</think>Bergen.", "missing_text"),
    (has("Oslo"), "[THINK]Oslo?[/THINK]Bergen.", "missing_text"),
    (has("Oslo"), "<think>It must be Oslo, because", "empty_answer"),
    (has("Oslo"), "Write `<think>` and then Oslo.", "pass"),
    (lacks("coupon"), "<thinking>No coupon.</thinking>Sorry.", "pass"),
    (OK, '<think>```json\n{"ok": true}\n```</think>{"ok": false}', "wrong_value"),
    (lacks("coupon"), " \u200b\n", "empty_answer"),
    ({"scorer": "regex", "pattern": "coupon", "absent": True}, "", "empty_answer"),
    ({"scorer": "grounded"}, "", "empty_answer"),
    (has("is on its way"), "It *is* __on__ `its` [way](https://example.com).", "pass"),
    (lacks("full refund"), "A ***full*** refund.", "forbidden_text"),
    ({"scorer": "regex", "pattern": "full refund", "absent": True}, "A **full** refund.", "forbidden_text"),
    (has("get_order_status"), "I used get_order_status.", "pass"),
    (has("23"), "2*3*4", "missing_text"),
    (has("**Total**"), "**Total**: 4", "pass"),
    ({"scorer": "equals", "value": "Oslo"}, "**Oslo**", "wrong_text"),
    ({"scorer": "equals", "value": "雨", "loose": True}, "**雨**。", "pass"),
    (word("7"), "It is \u22127 degrees.", "missing_text"),
    (word("7"), "It takes 5-7 days.", "pass"),
    (word("7"), "Es sind 7,5 Grad.", "missing_text"),
    (word("58"), "注文\uff15\uff18は発送済み", "pass"),
    (word("58"), "订单158已发货", "missing_text"),
    (word("ฝน"), "วันนี้ฝนตก", "pass"),
    (word("부산"), "부산에 있습니다", "pass"),
    (word("cat"), "concatenate", "missing_text"),
    (number(1234.5), "That is 1.234,50 €.", "pass"),
    (number(1234.5), "CHF 1'234.50", "pass"),
    (number(1234), "1,234", "pass"),
    (number(1234), "1,234 kg at 0,5 each", "wrong_number"),
    (number(1.234, decimal_mark=","), "1,234", "pass"),
    (number(5), "The balance is -$5.", "wrong_number"),
    (number(88), "See TRK-88.", "wrong_number"),
    (number(1), "1. Open the box", "wrong_number"),
    (number(3.14, tolerance=0.01), "About **3.1416**.", "pass"),
    (OK, 'Here you are: {"ok": true}. Anything else?', "invalid_json"),
    (OK | {"in_prose": True}, 'As in [1], here: {"ok": true, "note": "a } b"}. Anything else?', "pass"),
    (OK | {"in_prose": True}, 'Cut off: {"inner": {"ok": true}, "more": ', "invalid_json"),
    (OK, '```json\n{"ok": true, "code": "```sh\\nls\\n```"}\n```', "pass"),
]


@pytest.mark.parametrize(("check", "answer", "expected"), READINGS)
def test_readings(check, answer, expected):
    assert ends(check, answer) == expected


@pytest.mark.parametrize(
    ("given", "answer", "expected"),
    [
        ("运单AB-12在哪", "AB-12到了", "pass"),
        ("运单AB-12在哪", "运单AB-13到了", "ungrounded"),
        ('{"sum": 2500.75}', "Soit 2\u202f500,75 €.", "pass"),
        ('{"left": 12, "sold": 40}', "Es kostet 12,40 €.", "ungrounded"),
        ('{"change": 5}', "It changed by -5.", "ungrounded"),
    ],
)
def test_grounding_in_other_scripts_and_marks(given, answer, expected):
    assert ends({"scorer": "grounded"}, run(input=given, answer=answer)) == expected


@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]))
def test_a_number_is_found_in_any_style_and_its_neighbours_are_not(cents, marks):
    value = Decimal(cents) / 100
    answer = f"The total is {f'{value:,.2f}'.translate(str.maketrans(',.', marks))} today."
    assert ends(number(float(value)), answer) == "pass"
    for other in {value + Decimal("0.01"), -value} - {value}:
        assert ends(number(float(other)), answer) == "wrong_number"


def through_the_gate(project, ollama, samples):
    answers = {each["input"]: each["answer"] for each in samples}
    ollama.script = lambda body: answers[body["messages"][-1]["content"]]
    project.dataset(
        *({"id": at, "input": s["input"], "checks": [s["check"]]} for at, s in enumerate(samples))
    )
    ran = project.run("--runs", 1, "--min-pass-rate", 1)
    return sorted(ran.trials, key=lambda trial: int(trial["case"]))


def test_a_run_reads_them_alike_and_keeps_the_thinking(project, ollama):
    samples = [{"input": f"q{at}", "answer": each[1], "check": each[0]} for at, each in enumerate(READINGS)]
    trials = through_the_gate(project, ollama, samples)
    assert [t["scores"][0].get("category", "pass") for t in trials] == [expected for *_, expected in READINGS]
    assert (trials[0]["trace"]["answer"], trials[0]["trace"]["verbatim"]) == ("Bergen.", READINGS[0][1])


@pytest.mark.skipif(not SAMPLES.exists(), reason="the samples are not here")
def test_the_samples_of_misread_answers(project, ollama):
    samples = [json.loads(line) for line in SAMPLES.read_text().splitlines()]
    assert [t["outcome"] for t in through_the_gate(project, ollama, samples)] == [
        each["right"] for each in samples
    ]
