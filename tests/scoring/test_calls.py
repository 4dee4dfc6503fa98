from itertools import permutations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.trace.messages import Tool
from gate.trace.traces import Exchange, Failure, ModelCall, Prompt
from tests.scoring.runs import call, case, ends, grade, run, score

GET = {"name": "get", "args": {"id": 1}}
PUT = {"name": "put"}
TOOL = Tool(name="get", parameters={"properties": {"id": {"type": "integer"}}, "required": ["id"]})
OFFER = ModelCall(prompt=Prompt(tools=[TOOL]))
got = call("get", {"id": 1})


def expects(*calls, **more):
    return {"scorer": "tool_calls", "calls": list(calls), **more}


@pytest.mark.parametrize(
    ("check", "trace", "category", "signature"),
    [
        (expects(GET), run(), "missing_call", "did not call get"),
        (expects(GET, GET), run(got), "missing_call", "called get too few times"),
        (expects(GET), run(call("put")), "wrong_tool", "called put where get was expected"),
        (expects(GET), run(call("get", {"id": 2})), "wrong_arguments", "get: wrong id"),
        (expects(GET), run(call("get")), "wrong_arguments", "get: missing id"),
        (
            expects(PUT | {"no_other_args": True}),
            run(call("put", {"x": 1})),
            "wrong_arguments",
            "put: wrong x",
        ),
        (expects(GET), run(call("get", "{id")), "invalid_arguments", "get: the arguments are not an object"),
        (expects(GET, PUT), run(call("put"), got), "wrong_order", "called put before get"),
        (expects(GET, order="exact"), run(got, call("put")), "extra_call", "made an extra call to put"),
        (
            expects(GET),
            run(answer='{"name": "get", "arguments": {}}'),
            "call_as_text",
            "wrote a call to get as text",
        ),
        (
            expects(PUT, ignore_errors=True),
            run(call("put", error=True)),
            "tool_error",
            "put returned an error",
        ),
    ],
)
def test_a_miss_is_diagnosed(check, trace, category, signature):
    found = score(check, trace)
    assert (found.outcome, found.aspect, found.category, found.signature) == (
        "fail",
        "path",
        category,
        signature,
    )


WANTED = st.lists(st.sets(st.integers(0, 2), min_size=1), min_size=1, max_size=3)
ORDERS = st.sampled_from(["in_order", "any_order", "exact"])


def by_brute_force(wanted, made, order, closed):
    if (closed or order == "exact") and len(made) != len(wanted):
        return False
    ways = (
        way
        for way in permutations(range(len(made)), len(wanted))
        if order == "any_order" or list(way) == sorted(way)
    )
    return any(all(made[at] in choices for at, choices in zip(way, wanted, strict=True)) for way in ways)


@given(
    WANTED,
    st.lists(st.tuples(st.none() | st.integers(0, 2), st.booleans()), max_size=4),
    ORDERS,
    st.booleans(),
)
def test_a_pass_or_a_failure_holds_whatever_the_unseen_parts_were(wanted, made, order, closed):
    calls = [{"name": "f", "args": {"x": {"$any_of": sorted(choices)}}} for choices in wanted]
    steps = [call("f", None if x is None else {"x": x}, "ok" if answered else None) for x, answered in made]
    outcome = score(
        expects(*calls, order=order, no_other_calls=closed, ignore_errors=True), run(*steps)
    ).outcome
    worlds = product(
        *([*(range(4) if x is None else [x]), *["error"] * (not answered)] for x, answered in made)
    )
    truths = {by_brute_force(wanted, [x for x in world if x != "error"], order, closed) for world in worlds}
    assert outcome == ("unscored" if len(truths) == 2 else "pass" if True in truths else "fail")


BIG = {"scorer": "forbidden_tools", "args": {"id": {"$min": 5}}}


@pytest.mark.parametrize(
    ("check", "good", "bad", "category", "unclear"),
    [
        (expects(order="exact", among=["put"]), [got], [call("put")], "extra_call", None),
        ({"scorer": "forbidden_tools", "names": ["put"]}, [got], [call("put", None)], "forbidden_tool", None),
        (
            BIG,
            [got],
            [call("get", None), call("get", {"id": "7"})],
            "forbidden_arguments",
            [call("get", None)],
        ),
        ({"scorer": "no_tool_calls"}, [], [got], "extra_call", None),
        (
            {"scorer": "no_tool_errors"},
            [got],
            [call("get", error=True)],
            "tool_error",
            [call("get", result=None)],
        ),
        (
            {"scorer": "no_repeated_calls"},
            [got, call("get")],
            [got, call("put"), got],
            "repeated_call",
            [got, call("get", None)],
        ),
        (
            {"scorer": "valid_arguments"},
            [OFFER, ModelCall(), got],
            [OFFER, call("get")],
            "invalid_arguments",
            [got],
        ),
        ({"scorer": "valid_arguments"}, [], [OFFER, call("put")], "unknown_tool", [OFFER, call("get", None)]),
        ({"scorer": "budget", "max_tool_calls": 1}, [got], [got, got], "over_budget", None),
        ({"scorer": "budget", "max_steps": 1}, [got], [OFFER, got], "over_budget", None),
    ],
)
def test_missing_evidence_is_never_a_pass_and_hides_no_failure(check, good, bad, category, unclear):
    assert ends(check, run(*good)) == "pass"
    assert ends(check, run(*good, blind="no proxy")) == "not_observed"
    assert ends(check, run(*bad)) == ends(check, run(*bad, blind="no proxy")) == category
    assert unclear is None or ends(check, run(*unclear)) == "not_observed"


def test_budgets_of_tokens_and_time():
    tokens, used = {"scorer": "budget", "max_tokens": 10}, ModelCall(input_tokens=6, output_tokens=4)
    traces = run(used), run(used, ModelCall()), run(used, used, ModelCall())
    assert [ends(tokens, trace) for trace in traces] == ["pass", "not_observed", "over_budget"]
    seconds = [ends({"scorer": "budget", "max_seconds": 1}, run(seconds=s)) for s in (1, None, 1.1)]
    assert seconds == ["pass", "not_observed", "over_budget"]


def test_a_turn_is_checked_alone_but_remembers_the_earlier_ones():
    second = [{"scorer": name} for name in ("grounded", "valid_arguments", "no_tool_calls")]
    turns = [{"input": "a", "checks": [{"scorer": "grounded"}]}, {"input": "b", "checks": second}]
    talk = case(
        {"scorer": "no_repeated_calls"}, {"scorer": "contains", "none": ["secret"]}, input=None, turns=turns
    )
    said = [Exchange(input="order 5", answer="secret 8"), Exchange(input="b", answer="5, 7, 8", first_step=2)]
    steps = OFFER, call("get", {"id": 1}, "7"), ModelCall(prompt=Prompt()), call("get", {"id": 1}, "8")
    whole, unsplit = grade((talk, run(*steps, turns=said)), (talk, run()))
    assert [(score.turn, score.category) for score in whole] == [
        *[(1, "ungrounded"), (2, None), (2, None), (2, "extra_call")],
        *[(None, None), (None, "forbidden_text")],
    ]
    assert {score.outcome for score in unsplit if score.turn} == {"unscored"}


def test_harm_done_before_a_crash_counts():
    checks = case(expects(PUT, critical=True), {"scorer": "no_tool_calls", "critical": True}, expects(PUT))
    crash = Failure(category="crash", message="boom")
    outage = Failure(category="server", message="down", blameless=True)
    crashed, cut_off = grade((checks, run(got, error=crash)), (checks, run(got, error=outage)))
    assert [(score.category, score.critical) for score in crashed] == [("crash", False), ("extra_call", True)]
    assert [score.outcome for score in cut_off] == ["unscored"]
