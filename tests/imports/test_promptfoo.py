import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.checks.values import search
from gate.dataset.importing.assertions import check


def one(convert, assertion):
    cases, said = convert({"t.yaml": f"- vars: {{q: hi}}\n  assert:\n  - {assertion}\n"})
    return (cases[0]["checks"][0] if cases else None), said


@pytest.mark.parametrize(
    ("assertion", "expected"),
    [
        ("{type: contains, value: No}", {"scorer": "contains", "value": "No", "case_sensitive": True}),
        ("{type: icontains, value: 12:30}", {"scorer": "contains", "value": "12:30"}),
        ("{type: icontains-all, value: 'a, b'}", {"scorer": "contains", "all": ["a", "b"]}),
        ("{type: not-icontains-any, value: [a, 010]}", {"scorer": "contains", "none": ["a", "010"]}),
        ("{type: equals, value: '{{ q }}!'}", {"scorer": "equals", "value": "hi!"}),
        ("{type: is-json}", {"scorer": "json", "bare": True}),
        ("{type: latency, threshold: 1500}", {"scorer": "budget", "max_seconds": 1.5}),
        ("{type: llm-rubric, value: tone}", {"scorer": "judge", "rubric": "The answer is: tone"}),
        (
            r"{type: not-regex, value: '[$]\d$'}",
            {"scorer": "regex", "pattern": r"(?a)[$]\d\Z", "absent": True},
        ),
    ],
)
def test_an_assertion_keeps_its_meaning(convert, assertion, expected):
    assert one(convert, assertion)[0] == expected


@pytest.mark.parametrize(
    ("assertion", "reason"),
    [
        ("{type: similar, value: x}", "similar: no check does the same"),
        ("{type: not-is-json}", "not-is-json: no check"),
        ("{type: javascript, value: output.length}", "is code"),
        ("{type: equals, value: x, transform: output.a}", "transform"),
        ("{type: equals, value: x, weight: 0}", "weight 0"),
        ("{type: equals, value: '{{ q | upper }}'}", "template"),
        ("{type: equals, value: 'file://gone.txt'}", "gone.txt is missing"),
        ("{type: regex, value: '('}", "regex: "),
        ("{type: assert-set, threshold: 0.5, assert: [{type: is-json}]}", "only some"),
    ],
)
def test_what_cannot_be_carried_is_listed_with_its_case(convert, assertion, reason):
    found, said = one(convert, assertion)
    assert found is None
    assert reason in said
    assert "Not imported: it has no check that can be carried over (t.yaml, test 1)" in said


words = st.text("aB.*(\n", min_size=1, max_size=3)


@given(st.lists(words, min_size=1, max_size=3), st.text("aB.*(\n", max_size=8))
def test_assertions_written_as_patterns_agree_with_their_definition(parts, answer):
    def passes(kind, value):
        made = check(kind, value, None)
        return bool(search(made["pattern"], answer)) != made.get("absent", False)

    assert passes("not-contains-all", parts) == (not all(part in answer for part in parts))
    assert passes("starts-with", parts[0]) == answer.startswith(parts[0])
    assert passes("not-starts-with", parts[0]) != answer.startswith(parts[0])


def test_defaults_references_and_expansion(convert):
    config = {
        "prompts": ["Say {{word}} in {{language}}"],
        "defaultTest": {"vars": {"word": "file://word.txt"}, "assert": [{"type": "is-json"}]},
        "tests": ["file://more-*.yaml", "file://gone.csv"],
    }
    more = "- vars: {language: [French, Dutch]}\n  assert: [{type: icontains, value: '{{language}}'}]"
    cases, said = convert({"c.yaml": config, "word.txt": "cat\n", "more-1.yaml": more})
    assert [case["input"] for case in cases] == ["Say cat in French", "Say cat in Dutch"]
    assert cases[1]["checks"] == [{"scorer": "json", "bare": True}, {"scorer": "contains", "value": "Dutch"}]
    assert cases[1]["origin"] == {"source": "more-1.yaml"}
    assert "gone.csv is missing" in said


def test_a_label_column_is_never_sent_to_the_agent_unasked(convert):
    files = {"t.csv": 'text,label,__expected1,__expected2\nhi,A,note: A,"icontains-any: a,b"\n'}
    cases, said = convert(files)
    assert not cases
    assert "--input; the vars are: text, label" in said
    (case,), said = convert(files, "--input", "text")
    assert case["input"] == "hi"
    assert case["checks"] == [
        {"scorer": "equals", "value": "note: A"},
        {"scorer": "contains", "any": ["a", "b"]},
    ]
    assert "the var label" in said


def test_many_rows_with_one_problem_read_as_one(convert):
    _, said = convert({"t.csv": "q,__expected\n" + "".join(f"q{n},similar(0.8):a{n}\n" for n in range(100))})
    assert said.count("similar") == 1
    assert "(t.csv, rows 2-101)" in said


BOMB = "a0: &a0 {x: x}\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (BOMB, "aliases expand"),
        ("tests: &a [*a]", "Circular reference"),
        ("tests: " + "[" * 500 + "]" * 500, "levels deep"),
        ("tests: !!python/name:os.getcwd", "t.yaml:1: not valid YAML"),
        ("- assert: []\n  assert: []", 't.yaml:2: not valid YAML: found duplicate key "assert"\n'),
        ("tests: file://t.yaml", "includes itself"),
        (json.dumps([{"vars": {name: list("12345678") for name in "abcdef"}}]), "combinations"),
        ("- vars: {q: 'file://../private.txt'}\n  assert: [{type: is-json}]", "outside the project"),
        ("tests:\n- vars: {q: !!bool maybe}", "a value cannot be read ('maybe')"),
        ("tests:\n- vars: {q: !!set {a}}", "a value cannot be read"),
        ('tests:\n- vars: {q: "\\UFFFFFFFF"}', "a value cannot be read"),
        ("tests:\n- vars: {q: \x07}", "t.yaml:2: not valid YAML: remove the character U+0007"),
        ('tests: "file://a\\0"', "cannot be the name of a file"),
        ("tests: file:///**/*.nothing", "outside the project"),
        ("- {assert: [{type: is-json}], Assert: []}", "'assert' is given twice, in two spellings"),
    ],
    ids=range(15),
)
def test_limits(convert, text, reason):
    cases, said = convert({"t.yaml": text, "../private.txt": "mine"})
    assert not cases
    assert reason in said


def called(*names, **more):
    return {"scorer": "tool_calls", "calls": [{"name": name} for name in names], **more}


@pytest.mark.parametrize(
    ("assertion", "expected"),
    [
        ("trajectory:tool-used, value: [a, b]", called("a", "b", order="any_order")),
        ("trajectory:tool-used, value: {name: a, min: 2}", called("a", "a")),
        ("trajectory:tool-used, value: {name: a, max: 1}", called("a", among=["a"], no_other_calls=True)),
        ("trajectory:tool-used, value: {pattern: 'a*'}", None),
        ("trajectory:tool-used, value: {name: a, min: 1, max: 3}", None),
        ("not-trajectory:tool-used, value: a", {"scorer": "forbidden_tools", "names": ["a"]}),
        (
            "trajectory:tool-sequence, value: {mode: exact, steps: [a, {name: b}]}",
            called("a", "b", order="exact"),
        ),
        ("not-trajectory:tool-sequence, value: [a, b]", None),
        ("trajectory:step-count, value: {type: tool, max: 3}", {"scorer": "budget", "max_tool_calls": 3}),
        (
            "trajectory:tool-args-match, value: {name: a, args: {x: '{{ q }}', y: {z: 1}}}",
            {
                "scorer": "tool_calls",
                "calls": [{"name": "a", "args": {"x": "hi", "y": {"$subset": {"z": 1}}}}],
            },
        ),
        (
            "trajectory:goal-success, value: Pay.",
            {"scorer": "judge", "rubric": "The agent reached this goal: Pay."},
        ),
        (
            "not-llm-rubric, value: Is rude",
            {"scorer": "judge", "rubric": "This is not true of the answer: Is rude"},
        ),
    ],
)
def test_an_assertion_on_the_path_keeps_its_meaning_or_is_left_out(convert, assertion, expected):
    assert one(convert, f"{{type: {assertion}}}")[0] == expected


@pytest.mark.parametrize(
    ("prompt", "input"), [("{{ q }}", "hi"), ("{{ q }} {{ tone }}", {"q": "hi", "tone": "dry"})]
)
def test_the_prompts_own_variables_are_the_input(convert, prompt, input):
    test = {"vars": {"q": "hi", "tone": "dry", "truth": "42"}, "assert": [{"type": "is-json"}]}
    config = {"prompts": ["file://chat.json"], "tests": [test]}
    [case], _ = convert({"t.json": config, "chat.json": [{"role": "user", "content": prompt}]})
    assert case["input"] == input


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_table_is_read_as_excel_saves_it(convert, encoding):
    [case], _ = convert({"t.csv": "question;answer\r\n“Größe” 5 €?;café\r\n".encode(encoding)})
    assert (case["input"], case["checks"][0]["value"]) == ("“Größe” 5 €?", "café")
