"""Every model call sends the conversation again, and a trace keeps it once."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.trace.messages import Message
from gate.trace.prompts import shortened, whole_prompts
from gate.trace.traces import ModelCall, Prompt
from tests.sources.test_hidden_calls import POST

LONG = "x" * 4100
SENDS = {
    "the history": "said",
    "a changing system prompt": '[{"role": "system", "content": str(len(said))}, *said]',
    "one growing text": '"".join(each["content"] for each in said)',
}


@given(st.lists(st.lists(st.sampled_from(["a", "b", LONG, LONG + "a", LONG + "ab"]), max_size=4), max_size=6))
def test_prompts_come_back_as_they_were_sent(texts):
    sent = [[Message(role="user", content=text) for text in each] for each in texts]
    kept = shortened(ModelCall(prompt=Prompt(messages=messages)) for messages in sent)
    assert [prompt.messages for prompt in whole_prompts(kept)] == sent


@pytest.mark.parametrize("sends", SENDS)
def test_a_trace_grows_no_faster_than_its_conversation(project, ollama, sends):
    ollama.script = lambda _: "Noted."
    turn = '    said.append({"role": "user", "content": text})\n'
    project.write(
        "agent.py", f'{POST}said = []\ndef run(text):\n{turn}    return chat({SENDS[sends]})["content"]'
    )
    sizes = []
    for length in (20, 80):
        turns = [{"input": f"{at} " * 1000} for at in range(100, 100 + length)]
        project.dataset({"id": "a", "turns": turns, "checks": [{"scorer": "contains", "value": "Noted"}]})
        ran = project.run("--runs", 1)
        assert ran.code == 0
        sizes.append((ran.out / "trials.jsonl").stat().st_size)
    assert sizes[1] < 4.5 * sizes[0]
