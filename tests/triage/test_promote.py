import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from gate.dataset.cases import Case
from gate.dataset.file import append_cases, load_dataset
from gate.production.scrub import Scrubber
from tests.fakes.project import says

ACCOUNT = '{"first_name": "Ximena", "email": "x.q@mail.test", "plan": "gold", "user_id": "ximena_4471"}'
ASKED = "I am Ximena, x.q@mail.test. Stop my subscription."


def added(project):
    return [
        json.loads(line) for line in (project.root / "regression-dataset.jsonl").read_text().splitlines()[1:]
    ]


@pytest.fixture
def complaint(log):
    calls = [("account", {"email": "X.Q@mail.test"}, ACCOUNT), ("orders", {"user_id": "ximena_4471"}, "none")]
    log(log.trace("t1", ASKED, *calls, answer="You have no orders.", good=False))


def test_a_complaint_becomes_a_scrubbed_case_once(project, complaint):
    ran = project.gate("promote", "traces.jsonl", "--expect-call", "billing", input="a\n")
    assert "Replaced x.q@mail.test with person1@example.com" in ran.stdout
    assert "On the trace, it fails: expected billing()" in ran.stdout
    [case] = added(project)
    assert case["input"] == "I am Name1, person1@example.com. Stop my subscription."
    account, orders = case["fakes"]
    assert (account["args"], account["result"]["plan"]) == ({"email": "person1@example.com"}, "gold")
    assert orders["args"]["user_id"] == account["result"]["user_id"]
    assert (case["origin"]["source"], case["checks"][0]["calls"]) == ("traces.jsonl", [{"name": "billing"}])
    assert not any(text in json.dumps(case).lower() for text in ("ximena", "mail.test", "you have no orders"))
    assert "already" in project.gate("promote", "traces.jsonl", "--trace", "t1", "--yes").stdout
    assert len(added(project)) == 1


def test_nothing_personal_reaches_the_dataset_or_an_unattended_log(project, log):
    said = [
        {"role": "user", "name": "ximena", "content": "Find me."},
        {
            "role": "assistant",
            "tool_calls": [{"function": {"name": "f", "arguments": '{"to": "x@mail.test"}'}}],
        },
        {"role": "user", "content": "Well?"},
    ]
    log(log.trace("t", said, error={"category": "crash", "message": "No account for x@mail.test"}))
    ran = project.gate("promote", "traces.jsonl", "--yes")
    assert (ran.code, len(added(project))) == (0, 1)
    assert not any(text in ran.stdout + json.dumps(added(project)) for text in ("ximena", "mail.test"))


def test_traces_that_share_an_id_are_told_apart(project, log):
    log(*(log.trace("t", text) for text in "aab"))
    command = ["promote", "traces.jsonl", "--expect-text", "shipped", "--yes", "--trace"]
    digest = project.gate(*command, "t").stderr.strip(".\n").split()[-1]
    assert (project.gate(*command, digest).code, len(added(project))) == (0, 1)


def test_checks_that_pass_on_the_trace_are_refused(project, complaint):
    ran = project.gate("promote", "traces.jsonl", "--expect-text", "no orders", "--yes")
    assert (ran.code, added(project)) == (2, [])
    assert "do not fail on the trace" in ran.stderr


def test_the_draft_can_be_edited_or_dropped(project, complaint):
    command = ["promote", "traces.jsonl", "--expect-text", "stopped"]
    assert "Nothing was added" in project.gate(*command, input="q\n").stdout
    project.write("editor", '#!/bin/sh\nsleep 1; sed -i \'s/"id": .*/"id": "edited",/\' "$1"')
    (project.root / "editor").chmod(0o755)
    project.gate(*command, input="e\na\n", env={"VISUAL": "./editor"})
    [case] = added(project)
    assert (case["id"], case["checks"]) == ("edited", [{"scorer": "contains", "value": "stopped"}])


def test_a_complaint_is_never_turned_into_a_ban(project, complaint):
    ran = project.gate("promote", "traces.jsonl", "--yes")
    assert (ran.code, "Say what should have happened" in ran.stderr, added(project)) == (2, True, [])


@pytest.mark.parametrize(("good", "flags"), [(True, ()), (None, ()), (False, ("--good",))])
def test_a_good_trace_is_kept_as_it_is(project, log, good, flags):
    looked_up = ("status", {"order_id": 1043, "why": "the customer would like to know"}, "sent as TRK-88213")
    log(log.trace("t", "Where is 1043?", looked_up, answer="It is TRK-88213.", good=good))
    assert project.gate("promote", "traces.jsonl", "--trace", "t", "--yes", *flags).code == 0
    [case] = added(project)
    assert case["checks"] == [
        {"scorer": "tool_calls", "calls": [{"name": "status", "args": {"order_id": 1043}}]},
        {"scorer": "contains", "value": "TRK-88213"},
        {"scorer": "budget", "max_tool_calls": 3},
    ]
    assert case["fakes"] == [{"tool": "status", "args": {"order_id": 1043}, "result": "sent as TRK-88213"}]


def test_earlier_turns_and_changing_results_are_kept(project, log):
    history = [{"role": role, "content": role} for role in ("system", "user", "assistant", "user")]
    log(log.trace("t", history, ("poll", {}, "busy"), ("poll", {}, "Error: gone")))
    assert project.gate("promote", "traces.jsonl", "--yes").code == 0
    [case] = added(project)
    assert case["input"] == history[1:]
    assert case["fakes"] == [{"tool": "poll", "sequence": [{"result": "busy"}, {"error": "Error: gone"}]}]
    assert case["checks"] == [{"scorer": "no_tool_errors", "among": ["poll"]}]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("card 4111 1111 1111 1111.", "4111"),
        ("to DE89 3704 0044 0532 0130 00", "3704"),
        ("ring +44 20 7946 0958", "7946"),
        ("or (415) 555-0132", "0132"),
        ("SSN 078-05-1120", "1120"),
        ("my password is hunter2!", "hunter2"),
        ("key sk-proj-abcdefghijklmnop1234", "abcdef"),
        ("Authorization: Bearer abc123def456ghi", "abc123"),
        ("My name is Élodie Quux.", "Quux"),
        ("at 12 Old Mill Lane", "Mill"),
        ("from 203.0.113.9.", "203.0"),
        ("{'last_name': 'Quux', 'n': 1}", "Quux"),
        ("Customer(first_name=Ximena, n=1)", "Ximena"),
        ('{"first_name": "Jos\\u00e9"}', "Jos"),
        ('{"note": "Write to\\nx@mail.test"}', "mail.test"),
        ('{"first_name": "Quux", "note": "Dear\\nQuux"}', "Quux"),
        ("https://shop.test/?to=x%40mail.test", "mail.test"),
        ("卡号4111111111111111，电话415-555-0132。", "1111"),  # noqa: RUF001
        ("电话415-555-0132", "0132"),
        ("from 2001:db8::8a2e:370:7334", "7334"),
        ("AWS_SECRET_ACCESS_KEY=wJalrXUtnFEMI/K7MDENG", "K7MDENG"),
        ({"first_name": "İbrahim"}, "brahim"),
        ({"name": {"first": "Ximena", "last": "Quux"}}, "Quux"),
        ({"customer": {"name": "Ximena Quux"}}, "Quux"),
        ({"passengers": ["Ximena Quux"]}, "Quux"),
        ({"billing_address": {"line1": "Hauptstraße 5", "country": "DE"}}, "Haupt"),
        ({"headers": {"Cookie": "sid=abcdef"}}, "abcdef"),
        ({"private_key": "abcdef"}, "abcdef"),
        ({"card": 4111111111111111}, "4111"),
        ({"phone": 4155550132.0}, "0132"),
        (["+1 415 555 0132", {"to": 4155550132}], "0132"),
    ],
)
def test_personal_data_is_replaced(text, value):
    assert value not in str(Scrubber(text).scrub(text))


def test_what_a_case_needs_is_left_alone():
    data = [
        "Order 1043, TRK-88213, $1,250.50 on 2026-05-20, v1.2.3. My password is wrong.",
        {"name": "Kettle", "at": "12:30:45", "total_tokens": 1043, "file_name": "a.txt", "token": None},
        "Email: not found. token=None",
        {"address": {"city": "Dallas", "province": "OH", "type": "home"}},
    ]
    assert Scrubber(data).scrub(data) == data


def test_one_number_written_two_ways_gets_one_stand_in():
    data = ["Call (415) 555-0132", {"phone": "+1 415 555 0132"}]
    text, record = Scrubber(data).scrub(data)
    assert text == f"Call {record['phone']}"


def test_many_writers_lose_and_tear_nothing(tmp_path):
    path = tmp_path / "d.jsonl"
    path.write_text(json.dumps(says("first")))
    cases = [Case.model_validate({**says(f"input {n // 2}"), "id": "same"}) for n in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda case: append_cases(path, [case]), cases))
    assert len(load_dataset(path).cases()) == 21


CAPTURED = """
from gate import current_run, traced

@traced(history=True)
def run(messages):
    current_run().tokens(120, 30)
    current_run().feedback(False)
    return [*messages, {"role": "assistant", "content": "No idea."}]

said = [("user", "Hi"), ("assistant", "Hello"), ("user", "Well?")]
run([{"role": role, "content": text} for role, text in said])
"""


def test_a_captured_run_keeps_its_tokens_and_is_promoted_with_its_history(project):
    project.write("production.py", CAPTURED)
    subprocess.run([sys.executable, "production.py"], cwd=project.root, env=project.env, check=True)
    [step] = json.loads(project.gate("traces", "traces.jsonl").stdout)["steps"]
    assert (step["input_tokens"], step["output_tokens"]) == (120, 30)
    assert project.gate("promote", "traces.jsonl", "--expect-text", "shipped", "--yes").code == 0
    assert [message["content"] for message in added(project)[0]["input"]] == ["Hi", "Hello", "Well?"]
