"""Which of a reply's tokens are choices that a check could care about."""

from math import log

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.masking import Secrets
from gate.proxy.odds.choices import Choices, Interest
from gate.proxy.odds.sampler import Sampler, Token
from gate.trace.messages import Call, Message
from gate.trace.traces import Choice
from gate.verdict.doubts import weakest

PLAIN = Sampler(temperature=1, top_k=40, top_p=1, min_p=0, handicap=0)
TOOLS = ["find", "find_all", "check_stock", "check_price"]
CALL = '<call>|{"name": "|fi|nd|", "arguments": {"|query|": "|Mary| Shelley|", "|limit|": |1|0|}}'
FOUND = Message(role="assistant", calls=[Call(name="find", args={"query": "Mary Shelley", "limit": 10})])


def doubts(rivals, text=CALL, reply=FOUND, **interest):
    """`rivals` gives some tokens one that has a chance of 30%."""
    tokens = [
        Token(each, log(0.7), ((rivals[each], log(0.3)),)) if each in rivals else Token(each, 0, ())
        for each in text.split("|")
    ]
    found = Choices(tokens, reply, TOOLS, PLAIN, Interest(**interest)).made(tokens)
    return found and [(each.step, each.chance, each.rival) for each in found if each.chance < 1]


@pytest.mark.parametrize(
    ("rivals", "expected"),
    [
        ({"fi": "check_s"}, ("find", 0.7, "check_stock")),
        ({"fi": "check"}, ("find", 0.7, "check_stock or check_price")),
        ({"fi": "sell"}, ("find", 0.7, "sell…")),
        ({'", "arguments": {"': "_all"}, ("find", 0.7, "find_all")),
        ({"<call>": "Sorry"}, ("find", 0.7, "an answer")),
        ({"<call>": "Sorry", "fi": "sell"}, ("find", 0.49, "sell…")),
        ({'": ': '": ['}, ("find(limit=10)", 0.7, "[…")),
        ({"1": "5"}, ("find(limit=10)", 0.7, "5…")),
        ({"0": "}}"}, ("find(limit=10)", 0.7, "1…")),
        ({"}}": "0"}, ("find(limit=10)", 0.7, "100…")),
    ],
)
def test_a_doubt_names_the_step_and_its_rival(rivals, expected):
    assert doubts(rivals) == [expected]


@pytest.mark.parametrize(
    "rivals",
    [{"fi": "find"}, {"<call>": "<|tool|>"}, {'", "arguments": {"': '","'}, {"}}": ", "}, {"Mary": "Books"}],
)
def test_spelling_and_wording_are_no_doubt(rivals):
    assert doubts(rivals) == []


def test_text_that_a_check_names_is_no_mere_wording():
    assert doubts({"Mary": "Books"}, arguments={"query"}) == [('find(query="Mary Shelley")', 0.7, "Books…")]


def test_no_rival_shows_how_a_secret_begins(monkeypatch):
    monkeypatch.setattr("gate.proxy.odds.choices.secrets", lambda: Secrets({"A_TOKEN": "Mary Shelley"}))
    assert doubts({" Shelley": " Berry"}, arguments={"query"}) == []


def test_a_step_that_the_base_never_took_has_no_chance_there():
    step, other = Choice(step="find", chance=0.7, rival="sell"), Choice(step="sell", chance=1)
    assert weakest([other, step], [other]).base_chance is None
    assert weakest([other, step], [Choice(step="find", chance=1)]).base_chance == 1


def test_an_answer_is_doubtful_only_if_a_call_could_take_its_place_and_would_matter():
    said = {"text": "Are| you| sure?", "reply": Message(role="assistant", content="Are you sure?")}
    assert doubts({"Are": "<call>"}, **said, extra_calls=True) == [("an answer", 0.7, "a tool call")]
    assert doubts({"Are": "<call>"}, **said) == doubts({"Are": "Do"}, **said, extra_calls=True) == []


def test_the_odds_of_a_call_that_follows_from_thinking_are_not_known():
    assert doubts({}, reply=FOUND.model_copy(update={"thinking": "Hm."})) is None
    assert doubts({}, text="So| " * 30 + CALL) is None


@given(st.lists(st.tuples(st.text(max_size=4), st.floats(-40, 0), st.text(max_size=3)), max_size=30))
def test_any_tokens_give_chances(drawn):
    tokens = [Token(text, logprob, ((rival, -1),)) for text, logprob, rival in [("find", -1, "x"), *drawn]]
    found = Choices(tokens, FOUND, TOOLS, PLAIN, Interest()).made(tokens)
    assert all(0 < each.chance <= 1 for each in found)
