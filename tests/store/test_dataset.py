import json
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.dataset.cases import Case
from gate.dataset.file import append_cases, load_dataset, parse_dataset, salvage_dataset
from gate.errors import BadInput
from tests.fakes.project import ORDER_CASE, says

A, B = json.dumps(says("a")), json.dumps(ORDER_CASE)


def problems(*lines):
    with pytest.raises(BadInput) as raised:
        parse_dataset(
            "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines), "d.jsonl"
        )
    return str(raised.value).splitlines()


def test_every_problem_is_listed_with_its_line():
    assert problems(
        A,
        A,
        says("b", checks=[]),
        says("c", tgas=[]),
        says("d", checks=[{"scorer": "contians", "value": "x"}]),
        {"id": "e", "input": "x"},
        {"retire": "aa", "reason": "old"},
        '{"id": "f", "input": "cut',
        "<<<<<<< HEAD",
        '{"id": "g", "id": "h"}',
        says("i", supersedes="i"),
    ) == [
        "d.jsonl:2: the id 'a' is already used on line 1",
        "d.jsonl:3: a case needs at least one check, or it would pass whatever the agent did",
        "d.jsonl:4: unknown key 'tgas' (did you mean 'tags'?)",
        "d.jsonl:5: checks[0]: unknown scorer 'contians' (did you mean 'contains'?)",
        "d.jsonl:6: a case needs at least one check, or it would pass whatever the agent did",
        "d.jsonl:7: no case has the id 'aa' (did you mean 'a'?)",
        "d.jsonl:8: it ends before its JSON does; was it cut off or wrapped?",
        "d.jsonl:9: a merge conflict marker; keep the lines of both sides and delete the markers",
        "d.jsonl:10: the key 'id' is given twice",
        "d.jsonl:11: 'i' supersedes itself, directly or through other cases",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps([says("a")], indent=2), "a JSON array"),
        (json.dumps(says("a"), indent=2), "spread over several lines"),
        (json.dumps(says("a")).replace(", ", ",\n  "), "spread over several lines"),
        (json.dumps(says("a", checks=[{"scorer": "tool_calls", "calls": ["f"]}])), "must be an object"),
        ('{"input": ' + "[" * 101 + "]" * 101 + "}", "nested more than 100"),
        ('{"input": ' + "[" * 100_000, "nested more than 100"),
        (
            '{"id": "a", "input": NaN}\n{"retire": "a", "reason": "old"}',
            "NaN and Infinity are not JSON values",
        ),
        ('{"id": "a", }', "trailing comma"),
        ("# smoke tests", "no comments"),
    ],
    ids=range(9),
)
def test_the_wrong_shape_gets_one_message(text, cause):
    [message] = problems(text)
    assert message.startswith("d.jsonl:1: ")
    assert cause in message


@pytest.mark.parametrize("saved", [f"\ufeff{A}\n{B}\n", f"{A}\r\n{B}\r\n", f"\n{A}\n \n\n{B}", f"{A}\r{B}\r"])
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, saved):
    (tmp_path / "d.jsonl").write_bytes(saved.encode())
    assert load_dataset(tmp_path / "d.jsonl").cases() == parse_dataset(f"{A}\n{B}\n", "clean").cases()


def test_our_keys_take_any_case_style_and_the_users_keys_are_left_alone():
    calls = {"Scorer": "tool_calls", "Calls": [{"Name": "f", "Args": {"orderId": 1}}]}
    line = {
        "Id": 7,
        "Input": {"userName": "a\u2028b"},
        "Checks": [{"scorer": "budget", "maxToolCalls": 2}, calls],
    }
    case = parse_dataset(json.dumps(line, ensure_ascii=False), "d").cases()["7"]
    assert case.input == {"userName": "a\u2028b"}
    assert (case.checks[0].max_tool_calls, case.checks[1].calls[0].args) == (2, {"orderId": 1})


def test_later_lines_amend_earlier_ones():
    lines = [says("a"), says("b"), says("c"), says("b2", supersedes="b"), {"retire": "a", "reason": "gone"}]
    lines.append({"waive": "c", "reason": "known", "until": "2030-01-31"})
    dataset = parse_dataset("\n".join(map(json.dumps, lines)), "d")
    assert list(dataset.cases()) == ["c", "b2"]
    assert (list(dataset.waivers(date(2030, 1, 31))), dataset.waivers(date(2030, 2, 1))) == (["c"], {})


@given(st.integers(0, len(B)), st.integers(0, 8), st.text(max_size=4))
def test_a_damaged_line_is_read_or_refused_and_never_crashes(at, cut, extra):
    try:
        assert len(parse_dataset(B[:at] + extra + B[at + cut :], "d").entries) == 1
    except BadInput as error:
        assert str(error).startswith("d:")


def test_an_earlier_revision_shares_equal_lines_and_differs_only_by_meaning():
    head = parse_dataset(f"{A}\n{B}\n{json.dumps(says('c', 'new'))}", "d")
    base = salvage_dataset(f"[\n{A}\n{json.dumps(ORDER_CASE, sort_keys=True)}\n{json.dumps(says('c'))}", head)
    assert base.entries[2] is head.entries[1]
    assert (list(base.beyond(head)), list(head.beyond(base))) == ([4], [3])


def test_a_case_that_could_not_be_read_again_is_not_appended(tmp_path):
    with pytest.raises(BadInput, match="too large"):
        append_cases(tmp_path / "d.jsonl", [Case.model_validate(says("a", input=10**400))])
    assert not (tmp_path / "d.jsonl").exists()
