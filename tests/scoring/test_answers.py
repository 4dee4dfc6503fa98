import json

import pytest

from gate.trace.messages import Message
from gate.trace.traces import ModelCall, Prompt
from tests.scoring.runs import call, ends, run, score

REFUND = {"items": [{"n": 3, "price": 0.1}, {"n": 1, "price": "19.99"}], "subtotal": 20.29, "note": None}


@pytest.mark.parametrize(
    ("scorer", "fields", "answer", "expected"),
    [
        ("contains", {"value": "it's  STRASSE"}, "It\u2019s\nStraße", "pass"),
        ("contains", {"value": "Ok", "case_sensitive": True}, "ok", "missing_text"),
        ("contains", {"value": 17, "whole_words": True}, "170, 17.5 or 1,17", "missing_text"),
        ("contains", {"value": 17, "whole_words": True}, "170 or _17_.", "pass"),
        ("contains", {"all": ["a", "z"]}, "a", "missing_text"),
        ("contains", {"any": ["a", "z"]}, "a", "pass"),
        ("contains", {"any": ["y", "z"]}, "a", "missing_text"),
        ("contains", {"value": "a", "none": ["sorry"]}, "a, Sorry", "forbidden_text"),
        ("equals", {"value": "Paris"}, " Paris\n", "pass"),
        ("equals", {"value": "Paris"}, "paris.", "wrong_text"),
        ("equals", {"value": "Paris", "loose": True}, "paris.", "pass"),
        ("regex", {"pattern": r"T-\d+"}, "is T-1", "pass"),
        ("regex", {"pattern": "^$"}, "x", "missing_text"),
        ("regex", {"pattern": "^$"}, "", "empty_answer"),
        ("regex", {"pattern": "x", "absent": True}, "x", "forbidden_text"),
        ("regex", {"pattern": "^(a|aa)+$"}, "a" * 80 + "b", "scorer_error"),
        ("json", {}, "Run\n```sh\nls\n```\nHere:\n```json\n[1]\n```", "pass"),
        ("json", {}, "null", "pass"),
        ("json", {"bare": True}, "```json\n[1]\n```", "invalid_json"),
        ("json", {}, '{"a": NaN}', "invalid_json"),
        ("json", {}, "[" * 5000, "invalid_json"),
        ("json_schema", {"schema": {"multipleOf": 0.01}}, "19.99", "pass"),
        ("json_schema", {"schema": {"multipleOf": 0.01}}, "19.995", "schema_violation"),
        ("json_schema", {"schema": {"pattern": "^a"}}, '"b"', "schema_violation"),
        (
            "json_schema",
            {"schema": {"$ref": "#/$defs/a", "$defs": {"a": {"type": "array"}}}},
            "1",
            "schema_violation",
        ),
        ("json_values", {"values": {"items[0].n": 3, "$.note": None, "items[*].n": [3, 1]}}, REFUND, "pass"),
        ("json_values", {"values": {"items[?@.n == 1].price": [19.99]}}, REFUND, "pass"),
        ("json_values", {"values": {"other": None}}, REFUND, "missing_value"),
        ("json_values", {"values": {"subtotal": 20}}, REFUND, "wrong_value"),
        ("json_values", {"values": {"a": 1}}, json.dumps('{"a": 1}'), "missing_value"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_text_and_json(scorer, fields, answer, expected):
    check = {"scorer": scorer, **fields}
    assert ends(check, answer if isinstance(answer, str) else json.dumps(answer)) == expected
    assert ends(check, run(answer=None)) == "not_observed"


@pytest.mark.parametrize(
    ("expression", "tolerance", "expected"),
    [
        ("sum(i.n * i.price for i in items) == subtotal", 0, "pass"),
        ("items[0].price + 0.2 == 0.3 and len(_['items']) == 2", 0, "pass"),
        ("round(subtotal / 2, 2) == 10.15", 0, "pass"),
        ("all(0 < i.n <= 3 for i in items) and max(i.price for i in items) == items[-1].price", 0, "pass"),
        ("note == None", 0, "pass"),
        ("subtotal == 20.3", 0.01, "pass"),
        ("subtotal == 20.3", 0.009, "wrong_arithmetic"),
        ("subtotal > 20.28", 0.01, "wrong_arithmetic"),
        ("subtotal + tax == 1", 0, "missing_value"),
        ("items.__class__ != 1", 0, "missing_value"),
        ("subtotal + note == subtotal", 0, "wrong_value"),
        ("subtotal / (items[1].n - 1) == 1", 0, "wrong_value"),
        ("sum(i for i in subtotal) == 1", 0, "wrong_value"),
    ],
)
def test_arithmetic(expression, tolerance, expected):
    check = {"scorer": "arithmetic", "expressions": [expression], "tolerance": tolerance}
    assert ends(check, json.dumps(REFUND)) == expected


@pytest.mark.parametrize("items", ["", {}, "abc", 3, None])
def test_only_a_list_can_be_looped_over(items):
    check = {"scorer": "arithmetic", "expressions": ["all(i.n > 0 for i in items)"]}
    assert ends(check, json.dumps({"items": items})) == "wrong_value"


def test_wrong_arithmetic_shows_both_sides():
    found = score({"scorer": "arithmetic", "expressions": ["a + b == c"]}, '{"a": 0.1, "b": 0.2, "c": 0.4}')
    assert found.reason == "a + b == c does not hold: 0.3 against 0.4"


BOOKS = json.dumps([{"title": "Les Misérables", "sku": "BK-204", "price": 1250.5, "due": "2027-03-05"}])


@pytest.mark.parametrize(
    ("answer", "invented"),
    [
        ("1. \u201cLes Misérables,\u201d (bk-204) costs $1,250.50.\n2. It's due on March 5th, 2027.", None),
        ("**Status:** you'd like 2 copies; the authors' returns take a 30-day wait.", None),
        ('```json\n{"name": "Les Misérables", "cost": 1250.5}\n```', None),
        ('Try "The Silent Tide".', "The Silent Tide"),
        ("Try 'The Tide's End' or so.", "The Tide's End"),
        ("Try *Dune*.", "Dune"),
        ("It is BK-20.", "BK-20"),
        ("It costs 125.", "125"),
        ('{"sku": "BK-999"}', "BK-999"),
    ],
)
def test_grounding(answer, invented):
    sent = [Message(role="system", content="Returns: 30 days."), Message(role="assistant", content=answer)]
    steps = ModelCall(prompt=Prompt(messages=sent)), call("search", result=BOOKS)
    found = score({"scorer": "grounded"}, run(*steps, input="Two books by Hugo", answer=answer))
    assert found.outcome == ("fail" if invented else "pass"), found.reason
    assert not invented or f'states "{invented}",' in found.reason


def test_grounding_does_not_blame_what_an_unseen_result_may_hold():
    check = {"scorer": "grounded"}
    assert ends(check, run(call("search", result=None), answer="It is 7.")) == "not_observed"
    assert ends(check, run(answer="It is 7.", blind="no proxy")) == "not_observed"
    assert ends(check | {"allow": [7]}, "It is 7.") == ends(check | {"kinds": ["ids"]}, "It is 7.") == "pass"
