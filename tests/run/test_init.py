import pytest
import yaml

from gate.store.survey import Found, find_agents

AGENT = """
import ollama

def weather(city):
    return "sunny"

def reply_to(question, retries=2):
    messages = [{"role": "user", "content": question}]
    return ollama.chat(model="fake", messages=messages, tools=[weather]).message.content
"""


@pytest.fixture
def project(project):
    for path in project.root.iterdir():
        path.unlink()
    project.commit()
    return project


def test_what_it_writes_runs_as_it_is(project):
    project.write("bot/main.py", AGENT)
    project.write("requirements.txt", "ollama\n")
    assert project.gate("init", "--action", "o/r@v1").code == 0
    assert (project.root / "gate.toml").read_text() == 'agent = "bot.main:reply_to"\nmodel = "fake"\n'
    assert project.run().code == 0
    workflow = yaml.safe_load((project.root / ".github/workflows/gate.yml").read_text())
    step = {"uses": "o/r@v1", "with": {"setup": "pip install -r requirements.txt"}}
    assert workflow["jobs"]["gate"]["steps"][1] == step


def test_with_no_agent_it_describes_a_built_in_one(project):
    assert "No agent was found" in project.gate("init", "--model", "fake").stdout
    assert project.run().code == 0


def test_it_overwrites_nothing(project):
    project.write("regression-dataset.jsonl", "mine")
    assert "Kept   regression-dataset.jsonl" in project.gate("init").stdout
    assert (project.root / "regression-dataset.jsonl").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "source", "found"),
    [
        (
            "src/app.py",
            "import openai\nMODEL = os.getenv('M', 'llama3.2:3b')\nasync def ask(q): ...",
            Found("agent", "src/app.py:ask", "llama3.2:3b"),
        ),
        ("my agent.mjs", "chat({model: 'qwen3:4b'})", Found("agent_cmd", "node 'my agent.mjs'", "qwen3:4b")),
    ],
)
def test_other_layouts(project, name, source, found):
    project.write(name, source)
    project.write("broken_agent.py", "def (")
    assert find_agents(project.root) == [found]


def test_it_names_what_would_fail_in_the_workflow(project):
    source = """
        import os, openai
        os.environ["QUIET"] = "1"
        client = openai.OpenAI(base_url="http://localhost:11434/v1", api_key=os.environ["OPENAI_API_KEY"])
        def ask(q): return os.environ["SHOP_KEY"]
    """
    project.write("bot.py", source)
    said = project.gate("init").stdout
    assert "fixed address" in said
    assert "It reads SHOP_KEY. " in said
    project.edit(
        "bot.py", '"http://localhost:11434/v1"', 'os.getenv("OPENAI_BASE_URL", "http://localhost:11434/v1")'
    )
    assert not find_agents(project.root)[0].fixed_address


def test_it_gives_no_advice_on_files_that_it_kept(project):
    project.gate("init")
    assert project.gate("init").stdout.endswith("gate.yml\n\nNext: gate run\n")
    assert "gate.toml was not changed" in project.gate("init", "--agent", "a:b").stdout
    project.write("sub/bot.py", AGENT)
    project.root /= "sub"
    assert "working-directory" in project.gate("init").stdout
