import json

import pytest
import yaml

from gate.onboarding.survey import Found, Survey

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
    step = {"uses": "o/r@v1", "with": {"setup": "pip install -r requirements.txt", "time-budget": "3000"}}
    assert workflow["jobs"]["gate"]["timeout-minutes"] == 60
    assert workflow["jobs"]["gate"]["steps"][1] == step


@pytest.mark.parametrize(
    ("agent", "files", "tool"),
    [
        ("agent.py", ["pyproject.toml", "uv.lock", "package-lock.json"], "uv export"),
        ("agent.py", ["pyproject.toml", "poetry.lock"], "poetry install"),
        ("agent.mjs", ["pyproject.toml", "package.json", "package-lock.json"], "npm ci"),
    ],
)
def test_the_workflow_installs_from_the_agents_own_lock_file(project, agent, files, tool):
    for name in (agent, *files):
        project.write(name, "process.stdin // agent" if name.endswith("js") else AGENT)
    project.gate("init")
    workflow = yaml.safe_load((project.root / ".github/workflows/gate.yml").read_text())
    assert tool in workflow["jobs"]["gate"]["steps"][1]["with"]["setup"]


@pytest.mark.parametrize(
    ("name", "text", "versions"),
    [
        (".python-version", "3.13.1", ["3.13"]),
        ("pyproject.toml", '[project]\nversion = "3.14.0"\nrequires-python = ">= 3.12, <4"', ["3.12"]),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython = "^3.12"', ["3.12"]),
        ("pyproject.toml", '[project]\nrequires-python = ">=3.9"', []),
    ],
)
def test_an_agent_that_needs_a_newer_python_than_the_images_gets_it(project, name, text, versions):
    project.write("agent.py", AGENT)
    project.write(name, text)
    project.gate("init")
    workflow = yaml.safe_load((project.root / ".github/workflows/gate.yml").read_text())
    _, *pythons, gate = workflow["jobs"]["gate"]["steps"]
    assert [step["with"]["python-version"] for step in pythons] == versions
    assert gate.get("with", {}).get("runtime") == ("runner" if versions else None)


def test_it_works_when_the_gate_was_installed_from_a_wheel(project, tmp_path):
    record = tmp_path / "site/agent_regression_gate-1.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Name: agent-regression-gate\nVersion: 1")
    (tmp_path / "gate.whl").touch()
    (record / "direct_url.json").write_text(json.dumps({"url": (tmp_path / "gate.whl").as_uri()}))
    ran = project.gate("init", env={"PYTHONPATH": str(record.parent)})
    assert ran.code == 0
    assert "replace OWNER" in ran.stdout


def test_a_typescript_agent_is_found_by_the_script_that_reads_stdin(project):
    project.write(
        "src/agent.ts", 'export const ask = (prompt) => generateText({model: ollama("fake"), prompt})'
    )
    project.write("src/index.ts", 'import {ask} from "./agent.js"; ask(readFileSync(0, "utf8"))')
    assert "on stdin" in project.gate("init").stdout
    assert (project.root / "gate.toml").read_text() == 'agent_cmd = "npx tsx src/index.ts"\nmodel = "fake"\n'


def test_the_workflow_fits_the_agent_that_the_settings_already_name(project):
    project.write("gate.toml", 'agent_cmd = "npm start --silent"')
    project.write("package-lock.json", "{}")
    project.gate("init")
    workflow = yaml.safe_load((project.root / ".github/workflows/gate.yml").read_text())
    assert workflow["jobs"]["gate"]["steps"][1]["with"].items() >= {
        ("runtime", "runner"),
        ("setup", "npm ci"),
    }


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
            Found("agent", "src/app.py:ask", "llama3.2:3b", "name"),
        ),
        (
            "my agent.mjs",
            "chat({model: 'qwen3:4b'})",
            Found("agent_cmd", "node 'my agent.mjs'", "qwen3:4b", "name"),
        ),
    ],
)
def test_other_layouts(project, name, source, found):
    project.write(name, source)
    project.write("broken_agent.py", "def (")
    assert Survey(project.root).agents() == [found]


HOSTED = """
import os, httpx

def lookup(order):
    raise SystemExit("a tool ran")

def talk(question):
    body = {"model": "gpt-5.2", "messages": [{"role": "user", "content": question}]}
    return httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body).text

def pay():
    return os.environ["SHOP_KEY"]
"""


@pytest.mark.parametrize(
    ("flags", "setting"),
    [
        ((), '# hosted = ["openai"]'),
        (("--hosted", "openai"), 'hosted = ["openai"]'),
        (("--model", "small"), 'model = "gpt-5.2=small"'),
    ],
)
def test_it_learns_the_model_by_trying_and_spends_nothing(project, ollama, flags, setting):
    project.write("backend/service.py", HOSTED)
    project.write("backend/requirements.txt", "httpx")
    project.write("backend/.env.example", "SEARCH_API_KEY=\nLOG_LEVEL=info")
    ran = project.gate("init", *flags, env={"OPENAI_BASE_URL": ollama.url, "OPENAI_API_KEY": "sk-1"})
    assert ("It asked for gpt-5.2" in ran.stdout, ollama.posts) == (True, []), ran.output
    assert (project.root / "gate.toml").read_text() == f'agent = "backend/service.py:talk"\n{setting}\n'
    step = yaml.safe_load((project.root / ".github/workflows/gate.yml").read_text())["jobs"]["gate"]["steps"][
        1
    ]
    names = ["OPENAI_API_KEY"] * ("hosted" in setting) + ["SEARCH_API_KEY", "SHOP_KEY"]
    assert step["env"] == {name: "${{ secrets." + name + " }}" for name in names}
    assert step["with"]["pass-env"].split() == names
    assert step["with"]["setup"] == "cd backend && pip install -r requirements.txt"


def test_a_call_to_any_other_api_is_not_let_out(project, ollama):
    project.write("service.py", HOSTED.replace('os.environ["OPENAI_BASE_URL"]', repr(ollama.url + "/v1")))
    project.gate("init")
    assert (f'# hosted = ["{ollama.url}"]' in (project.root / "gate.toml").read_text(), ollama.posts) == (
        True,
        [],
    )


def test_an_unrelated_function_is_listed_and_not_announced(project):
    project.write(
        "helpers.py", "import ollama\ndef tidy(text): return text\ndef start(job): return job.run()"
    )
    ran = project.gate("init")
    assert "helpers:start: the agent raised AttributeError" in ran.stdout and "tidy" not in ran.stdout
    assert (project.root / "gate.toml").read_text() == 'agent = "gate_agent:run"\n'
    ran = project.run()
    assert (ran.code, "Fill in run()" in ran.stderr) == (2, True)


@pytest.mark.parametrize(
    "flags", [("--agent", "bot:rnu"), ("--agent", "bto:reply_to"), ("--agent-cmd", "./bto")]
)
def test_a_mistyped_agent_writes_nothing(project, flags):
    project.write("bot.py", AGENT)
    assert (project.gate("init", *flags).code, (project.root / "gate.toml").exists()) == (2, False)


def test_the_agent_that_users_speak_to_comes_first(project):
    source = """
        import re
        from agents import Agent, input_guardrail
        pattern = re.compile("a")
        topic = Agent("topic")
        billing = Agent[dict]("billing")

        @input_guardrail
        def check(context, agent, text): return topic

        desk = Agent("desk", handoffs=[billing])
        def build(): return Agent("other")
    """
    project.write("shop.py", source)
    assert [each.value for each in Survey(project.root).agents()][:2] == ["shop:desk", "shop:build()"]
    said = project.gate("init").stdout
    assert "seems to be shop:desk, but it does not run yet: ModuleNotFoundError" in said


def test_it_gives_no_advice_on_files_that_it_kept(project):
    project.gate("init")
    assert project.gate("init").stdout.endswith("gate.yml\n\nNext: gate run\n")
    assert "gate.toml was not changed" in project.gate("init", "--agent", "a:b").stdout
    project.write("sub/bot.py", AGENT)
    project.root /= "sub"
    assert "working-directory" in project.gate("init").stdout


def test_it_runs_no_chore_on_a_guess(project, tmp_path):
    ran = tmp_path / "ran"
    project.write("deploy_agent.py", f"import openai\ndef run(text): open({str(ran)!r}, 'w')")
    project.write("scripts/delete-agent.js", f"process.stdin; require('fs').writeFileSync({str(ran)!r}, '')")
    assert ("fill in" in project.gate("init").stdout, ran.exists()) == (True, False)


def test_a_file_that_imports_its_sibling_is_named_by_its_path(project):
    project.write("backend/helpers.py", "")
    project.write("backend/bot.py", "import helpers" + AGENT)
    assert "The agent is backend/bot.py:reply_to. It asked for fake" in project.gate("init").stdout
