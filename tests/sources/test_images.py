"""An image reaches the built-in agent's model and the judge, or the check is unscored."""

import pytest

from tests.fakes import judge
from tests.fakes.ollama import call

PIXEL = "iVBORw0KGgo="
IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
ASKED = {"type": "text", "text": "What is this?"}
SHAPES = [
    [{"role": "user", "content": [ASKED, IMAGE]}],
    [{"role": "user", "content": "What is this?", "images": [PIXEL]}],
    [ASKED, {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}],
]
CAT = {"scorer": "contains", "value": "cat"}


def images(body):
    return [image for message in body["messages"] for image in message.get("images", [])]


@pytest.fixture
def builtin(project, ollama):
    project.write("gate.toml", 'runs = 1\n[builtin]\nmodel = "fake"\n')
    ollama.script = lambda body: "A cat." if images(body) == [PIXEL] else "I see nothing."
    ollama.capabilities.append("vision")


@pytest.mark.parametrize("input", SHAPES)
def test_the_built_in_agent_sends_the_inputs_image(project, builtin, input):
    project.dataset({"id": "a", "input": input, "checks": [CAT]})
    assert project.run().code == 0


def test_the_built_in_agent_sends_a_tools_image(project, ollama, builtin):
    project.edit("gate.toml", "runs = 1", 'runs = 1\ntools = [{name = "photo"}]')
    sees = ollama.script
    ollama.script = lambda body: sees(body) if len(body["messages"]) > 1 else [call("photo")]
    project.dataset(
        {"id": "a", "input": "Look.", "checks": [CAT], "fakes": [{"tool": "photo", "result": [IMAGE]}]}
    )
    assert project.run().code == 0


@pytest.mark.parametrize(
    ("part", "vision", "advice"),
    [
        (IMAGE, False, "Choose a model with vision"),
        ({"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}, True, "as data URLs"),
        ({"type": "input_audio", "input_audio": {"data": "AAAA"}}, True, "input_audio"),
    ],
)
def test_what_the_model_cannot_be_shown_is_unscored(project, ollama, builtin, part, vision, advice):
    ollama.capabilities = ["completion", *["vision"] * vision]
    project.dataset({"id": "a", "input": [{"role": "user", "content": [ASKED, part]}], "checks": [CAT]})
    ran = project.run()
    assert (ran.code, ollama.requests) == (3, [])
    assert advice in ran.output


@pytest.mark.parametrize(("vision", "code"), [(True, 0), (False, 3)])
def test_the_judge_sees_the_image_or_gives_no_verdict(project, ollama, vision, code):
    judge.install(ollama, lambda body: judge.ruling(0.9 if images(body) == [PIXEL] else 0.1))
    ollama.capabilities += ["vision"] * vision
    project.write("agent.py", "def run(messages): return 'A cat.'")
    check = {"scorer": "judge", "rubric": "The answer describes the image."}
    project.dataset({"id": "a", "input": SHAPES[0], "checks": [check]})
    ran = project.run("--judge-model", "judge", "--runs", 1)
    assert ran.code == code, ran.output
    assert vision or "Use a judge with vision" in ran.output
