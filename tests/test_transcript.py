import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.trace.builder import TurnSources, build_trace
from gate.trace.messages import Call, Message
from gate.trace.prompts import shortened, whole_prompts
from gate.trace.rounds import looks_like_error
from gate.trace.traces import ModelCall, Prompt


def from_calls(calls):
    return build_trace([TurnSources(model_calls=shortened(calls))])


@given(
    st.lists(
        st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 1)), min_size=1, max_size=3), max_size=4
    ),
    st.sampled_from(["unique", "reused", "missing"]),
    st.booleans(),
)
def test_each_result_finds_its_call(rounds, ids, reverse):
    messages, calls, expected = [Message(role="user", content="hi")], [], []
    for turn, asked in enumerate(rounds):
        made = [
            Call(name=name, args={"n": n}, id={"unique": f"{turn}.{at}", "reused": "0", "missing": None}[ids])
            for at, (name, n) in enumerate(asked)
        ]
        reply = Message(role="assistant", calls=made)
        calls.append(ModelCall(prompt=Prompt(messages=messages), reply=reply))
        results = [
            Message(role="tool", content=f"r{turn}.{at}", call_id=call.id) for at, call in enumerate(made)
        ]
        expected += [
            (call.name, call.args, result.content) for call, result in zip(made, results, strict=True)
        ]
        messages = [*messages, reply, *(results[::-1] if reverse and ids == "unique" else results)]
    calls.append(ModelCall(prompt=Prompt(messages=messages), reply=Message(role="assistant", content="done")))
    for trace in (from_calls(calls), build_trace([TurnSources(messages=[*messages, calls[-1].reply])])):
        assert [(call.name, call.args, call.result) for call in trace.tool_calls] == expected
        assert [p.messages for p in whole_prompts(trace.model_calls)] == [
            call.prompt.messages for call in calls
        ]


def test_a_last_call_whose_result_never_returns_is_kept_with_no_result():
    reply = Message(role="assistant", calls=[Call(name="refund", args={})])
    [call] = from_calls([ModelCall(reply=reply)]).tool_calls
    assert (call.name, call.result) == ("refund", None)


@pytest.mark.parametrize(
    "text",
    [
        "Error: no such order",
        '{"error": "denied"}',
        "KeyError: 'id'",
        "Traceback (most",
        "Invalid input for tool f: no",
    ],
)
def test_errors_are_recognised(text):
    assert looks_like_error(text)


@pytest.mark.parametrize(
    "text", ['{"error": null, "id": 1}', "No error found", "Error rate: 2%", "Terror: a novel"]
)
def test_results_that_mention_errors_are_not_errors(text):
    assert not looks_like_error(text)


def asks(*names, n=0):
    return Message(role="assistant", calls=[Call(name=name, args={"n": n}) for name in names])


def result(text):
    return Message(role="tool", content=text)


def results(*exchanges):
    calls = [ModelCall(prompt=Prompt(messages=sent), reply=reply) for sent, reply in exchanges]
    return [(call.name, call.result) for call in from_calls(calls).tool_calls]


HI, OTHER, DONE = (Message(role=role) for role in ("user", "system", "assistant"))


def test_a_sub_agent_keeps_its_results_apart():
    assert results(
        ([HI], asks("search")),
        ([OTHER], asks("search", n=1)),
        ([OTHER, asks("search", n=1), result("inner")], DONE),
        ([HI, asks("search"), result("outer")], DONE),
    ) == [("search", "outer"), ("search", "inner")]


def test_an_old_result_in_a_rewritten_history_does_not_answer_a_dropped_call():
    history = [HI, asks("a"), result("first")]
    assert results(([HI], asks("a")), (history, asks("a", n=1)), ([OTHER, *history], DONE)) == [
        ("a", "first"),
        ("a", None),
    ]


def test_a_window_that_forgets_old_turns_still_gives_each_result():
    assert (
        results(
            ([HI], asks("a")),
            ([asks("a"), result("same")], asks("a")),
            ([HI, asks("a"), result("same")], DONE),
        )
        == [("a", "same")] * 2
    )


@pytest.mark.parametrize(
    "echo",
    [
        [asks("a"), result("1"), asks("b"), result("2")],
        [asks("a"), asks("b"), result("1"), result("2")],
        [asks("a", "b"), result("1"), result("2"), DONE],
        [result("1"), result("2")],
    ],
)
def test_parallel_calls_may_come_back_in_any_shape(echo):
    assert results(([HI], asks("a", "b")), ([HI, *echo], DONE)) == [("a", "1"), ("b", "2")]


def test_an_observation_goes_to_the_call_and_not_to_the_answer_of_the_agent_that_it_ran():
    task, inner, seen = (Message(role="user", content=text) for text in ("Go", "Dig", "Observation:\nfound"))
    exchanges = ([task], asks("researcher")), ([inner], asks("final_answer")), ([task, seen], None)
    assert results(*exchanges) == [("researcher", "found"), ("final_answer", None)]
