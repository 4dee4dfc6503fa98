"""`gate add` writes the first dataset."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gate.production.agreement import damaged, passes, shared_checks
from gate.trace.traces import ToolCall, Trace
from tests.fakes.ollama import Raw, call, order_model, seed_of

ASKED = "Where is my order 1043?"
NAMED = 'agent = "agent:run"\ntool_functions = "tools:get_order_status"\n'


@pytest.fixture
def project(project):
    (project.root / "regression-dataset.jsonl").unlink()
    return project


def cases(project):
    path = project.root / "regression-dataset.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def test_a_draft_is_green_for_free_and_red_on_a_break(project, ollama):
    ran = project.gate("add", ASKED, "--yes")
    assert "5 of 5: get_order_status(order_id=1043)" in ran.stdout, ran.output
    [case] = cases(project)
    assert case["checks"] == [
        {"scorer": "tool_calls", "calls": [{"name": "get_order_status", "args": {"order_id": 1043}}]},
        {"scorer": "contains", "value": "TRK-88213"},
        {"scorer": "budget", "max_tool_calls": 3},
    ]
    # Nothing could give this agent's tool a fake.
    assert "fakes" not in case
    assert (project.run().code, len(ollama.requests)) == (0, 10)
    assert "has this input already" in project.gate("add", ASKED, "--yes").stdout
    project.edit("tools.py", "Find where an order is.", "Deprecated.")
    assert project.run().code == 1


def test_results_become_fakes_of_the_same_type(project):
    project.write("gate.toml", NAMED)
    project.edit("tools.py", 'f"order {order_id} shipped as TRK-88213"', """'{"id": "TRK-88213"}'""")
    assert project.gate("add", ASKED, "--yes").code == 0
    fake = {"tool": "get_order_status", "args": {"order_id": 1043}, "result": '{"id": "TRK-88213"}'}
    assert cases(project)[0]["fakes"] == [fake]
    project.edit("tools.py", "return '", "1 / 0, '")
    assert project.run().code == 0


def test_a_marked_tool_runs_only_when_asked_to(project):
    project.edit("tools.py", "def get_order", "from gate import fake\n@fake\ndef get_order")
    ran = project.gate("add", ASKED, "--yes")
    assert (ran.code, "--real-tools" in ran.stdout, cases(project)) == (3, True, [])
    assert project.gate("add", ASKED, "--yes", "--real-tools").code == 0
    assert (cases(project)[0]["fakes"][0]["tool"], project.run().code) == ("get_order_status", 0)


@pytest.mark.parametrize(
    "body",
    [
        "import agent; agent.chat([{'role': 'tool', 'content': 'think'}])",
        "import agent; agent.SYSTEM = agent.LOOKED = 'yes'",
    ],
)
def test_a_tool_that_thinks_or_changes_the_agent_stays_real(project, body):
    project.write("gate.toml", NAMED)
    project.edit("tools.py", "    return f", f"    {body}\n    return f")
    if "LOOKED" in body:
        project.edit("agent.py", 'return reply["content"]', 'return reply["content"] + LOOKED')
    assert project.gate("add", ASKED, "--yes").code == 0
    assert ("fakes" in cases(project)[0], project.run().code) == (False, 0)


def test_what_differs_between_runs_is_left_out(project, ollama):
    def varying(body):
        said, luck = order_model(body), seed_of(body)
        return (
            f"{said}, ticket T-{luck}" if isinstance(said, str) else [call("get_order_status", order_id=luck)]
        )

    ollama.script = varying
    project.write("gate.toml", NAMED)
    project.gate("add", ASKED, "--yes")
    [case] = cases(project)
    assert (case["checks"][0]["calls"], "args" in case["fakes"][0]) == ([{"name": "get_order_status"}], False)
    assert project.run("--runs", 12, "--min-pass-rate", 1).code == 0


def test_personal_data_is_replaced_throughout(project):
    project.write("gate.toml", NAMED)
    project.edit("tools.py", "TRK-88213", "TRK-88213 to x.q@mail.test")
    assert project.gate("add", f"I am x.q@mail.test. {ASKED}", "--yes").code == 0
    assert ("mail" in json.dumps(cases(project)), project.run().code) == (False, 0)


def test_each_draft_is_accepted_trimmed_or_dropped(project):
    (project.root / "inputs.txt").write_bytes(
        b"\xef\xbb\xbfOrder 1?\r\n\r\n Order 2? \r\nOrder 1?\r\nOrder 3?"
    )
    assert project.gate("add", "--from", "inputs.txt", input="a\nd\n3\na\n").code == 0
    assert [(case["input"], len(case["checks"])) for case in cases(project)] == [
        ("Order 1?", 4),
        ("Order 3?", 3),
    ]


def test_an_outage_drafts_nothing(project, ollama):
    ollama.script = lambda body: Raw(401, "{}")
    assert (project.gate("add", ASKED, "--yes").code, cases(project)) == (3, [])


def test_a_date_that_the_agent_worked_out_is_no_fact():
    booked = ToolCall(name="book", args={"day": "2031-05-02", "seats": 2}, result="booked for 2031-05-02")
    run = Trace(input="Two seats tomorrow", answer="Booked for 2031-05-02.", steps=[booked])
    assert "2031" not in json.dumps(shared_checks([run] * 3))


WORDS = st.lists(
    st.sampled_from(["TRK-1", "17", "-2.50", "Emma", "**in stock**", "$x", "1,204", "发货", "{"])
)
CALLS = st.builds(
    ToolCall,
    name=st.sampled_from("ab"),
    args=st.dictionaries(st.sampled_from(["id", "$q"]), st.integers(0, 2) | WORDS.map(" ".join)),
    result=WORDS.map(" ".join) | WORDS.map(json.dumps),
    error=st.booleans(),
)


@settings(max_examples=150)
@given(st.lists(st.tuples(st.lists(CALLS, max_size=3), WORDS), min_size=1, max_size=3), CALLS)
def test_drafted_checks_pass_their_runs_and_fail_one_that_gave_up(ways, common):
    common = common.model_copy(update={"error": False})
    runs = [Trace(input="Hi", steps=[*calls, common], answer=" ".join(["So", *said])) for calls, said in ways]
    checks = shared_checks(runs)
    assert all(passes(checks, run) for run in runs)
    assert not passes(checks, damaged(runs[0])[0])


def test_what_the_model_was_not_shown_is_scrubbed_and_no_date_keys_a_fake(project):
    project.write("gate.toml", NAMED)
    project.edit("tools.py", "(order_id):", "(order_id, day):")
    project.edit(
        "tools.py",
        'return f"order {order_id} shipped as TRK-88213"',
        'return {"id": "TRK-88213", "email": "x.q@mail.test"}',
    )
    project.edit("agent.py", '["arguments"])', '["arguments"], day="2031-05-02")["id"]')
    ran = project.gate("add", ASKED, "--yes")
    [fake] = cases(project)[0]["fakes"]
    assert (fake["args"], fake["result"]["email"]) == ({"order_id": 1043}, "person1@example.com"), ran.output
