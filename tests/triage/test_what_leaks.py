"""Personal data in the forms that tools return, and feedback that outranks a rule of thumb."""

import json

import pytest

from gate.production.scrub import Scrubber


@pytest.mark.parametrize(
    ("data", "gone", "kept"),
    [
        ("From: Ines Varga <iv@mail.test>", "Varga", "From:"),
        ("name;email;sku\nTomas Reil;tr@mail.test;A-17", "Reil", "A-17"),
        ("<order><holder>Mira Okon</holder><item>Blue Lamp</item></order>", "Okon", "Blue Lamp"),
        ({"payee": "Jon Aske", "order": 1043}, "Aske", "1043"),
        ({"line1": "4 W 9th St", "order": 1043}, "9th", "1043"),
        ({"smtp_pass": "pear-Gate-7", "passes": "often"}, "pear", "often"),
        ("Cookie: sid=5f6e7d8c9b0a; path=/", "5f6e", "path=/"),
        ("exp 04/29, cvv 731, for order 1043", "731", "1043"),
        ("Ring 020 7946 0018 about order 20300114", "7946", "20300114"),
        ("https://hooks.slack.com/services/T0000/B0000/Xy12Xy12Xy12", "Xy12", "hooks.slack.com"),
        ("postgres://app:Zq7731k@db.internal:5432/app", "Zq7731k", "@db.internal:5432"),
    ],
)
def test_the_value_goes_and_what_a_case_needs_stays(data, gone, kept):
    scrubbed = json.dumps(Scrubber(data).scrub(data))
    assert gone not in scrubbed and kept in scrubbed


def traces(project, *liked):
    steps = [{"kind": "tool", "name": "find", "args": {}, "result": "Error: no", "error": True}]
    lines = (
        {"id": f"t{at}", "input": "Hi", "answer": "Done.", "steps": steps, "feedback": {"good": good}}
        for at, good in enumerate(liked)
    )
    project.write("traces.jsonl", "".join(json.dumps(line) + "\n" for line in lines))


def test_an_error_in_a_run_that_its_user_liked_is_not_flagged(project):
    traces(project, True, True, False)
    [cluster] = json.loads(project.gate("triage", "traces.jsonl", "--json").stdout)["clusters"]
    assert cluster["count"] == 1 and "t2" in json.dumps(cluster)


def test_the_first_case_is_promoted_into_an_empty_dataset(project):
    traces(project, False)
    project.write("empty.jsonl", "")
    ran = project.gate("promote", "traces.jsonl", "--dataset", "empty.jsonl", "--yes")
    assert ran.code == 0, ran.output
    assert json.loads((project.root / "empty.jsonl").read_text())["input"] == "Hi"
