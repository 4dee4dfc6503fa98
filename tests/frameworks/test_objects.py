"""A framework's own object is the agent, with no line of glue."""

import json
import shutil

import pytest

from tests.fakes.ollama import call
from tests.fakes.project import says
from tests.frameworks.setting_up import HERE, python, tool_steps

ASKED = "Where is my order 1043?"
LOOKED_UP = {"scorer": "tool_calls", "order": "exact", "calls": [{"name": "get_order_status"}]}


def clerk(body):
    """Looks the order up once in a conversation, and then says what it has seen."""
    seen = json.dumps(body)
    facts = [word for word in ("TRK-88213", "TRK-FAKED", "Ada", "Grace", "Thanks") if word in seen]
    if "TRK-" not in seen:
        return [call("get_order_status", order_id=1043)]
    return [call("final_answer", answer=" ".join(facts))] if "final_answer" in seen else " ".join(facts)


@pytest.fixture
def run(project, ollama, tmp_path):
    shutil.copytree(HERE / "agents/objects", project.root, dirs_exist_ok=True)
    settings = (
        'runs = 1\njobs = 1\nmin_pass_rate = 1\nhosted = ["gemini", "openai"]\ncontext = { name = "Ada" }\n'
    )
    project.write("gate.toml", settings)
    graphs = {"shop": "./with_langgraph.py:make_graph"}
    project.write("langgraph.json", json.dumps({"dependencies": ["."], "graphs": graphs}))
    project.env |= {"REAL_CALLS": str(tmp_path / "real"), "GOOGLE_GEMINI_BASE_URL": ollama.url}
    project.env["OPENAI_BASE_URL"] = ollama.url + "/v1"
    ollama.script = clerk

    def run(agent, *cases):
        project.dataset(*cases)
        return project.run(
            "--agent", agent, "--python", python("crewai" if "crewai" in agent else "requirements")
        )

    return run


@pytest.mark.parametrize(
    "agent",
    [
        *(
            f"with_{name}:agent"
            for name in ("langgraph", "agents_sdk", "pydantic_ai", "adk", "smolagents", "crewai")
        ),
        "langgraph.json",
        "with_crewai:make",
    ],
)
def test_tools_fakes_context_and_conversations(run, tmp_path, agent):
    real = {"id": "real", "input": ASKED, "checks": [LOOKED_UP]}
    fakes = [{"tool": "get_order_status", "args": {"order_id": 1043}, "result": "it is TRK-FAKED"}]
    turns = [{"input": ASKED}, {"input": "Thanks"}]
    faked = {
        "id": "faked",
        "turns": turns,
        "context": {"name": "Grace"},
        "fakes": fakes,
        "checks": [LOOKED_UP],
    }
    ran = run(agent, real, faked)
    assert ran.code == 0, ran.output
    faked, real = (trial["trace"] for trial in ran.trials)
    assert (real["answer"], faked["answer"]) == ("TRK-88213 Ada", "TRK-FAKED Grace Thanks")
    assert tool_steps(real)[0][:2] == ("get_order_status", {"order_id": 1043})
    assert (tmp_path / "real").read_text() == "1043\n"


def test_a_fake_with_a_wrong_name_stops_the_run_before_the_real_tool(run, tmp_path):
    ran = run("with_pydantic_ai:agent", says("a", fakes=[{"tool": "get_order_state", "result": "x"}]))
    assert (ran.code, (tmp_path / "real").exists()) == (2, False)
    assert "Did you mean 'get_order_status'" in ran.stderr


def test_context_that_is_used_and_was_not_given_is_named(run, project):
    project.edit("gate.toml", 'context = { name = "Ada" }', "")
    ran = run("with_pydantic_ai:agent", says("a"))
    assert (ran.code, "The agent uses context.name, which was not given" in ran.stderr) == (2, True)


def test_a_function_makes_the_context(run, project):
    project.write("given.py", "from store import Customer\ndef make(short): return Customer(short + 'ce')")
    project.edit("gate.toml", '{ name = "Ada" }', '"given:make"')
    assert run("with_agents_sdk:agent", says("a", "Grace", context={"short": "Gra"})).code == 0


def test_a_guardrail_that_trips_is_an_answer(run):
    assert run("with_agents_sdk:agent", says("A poem, please", "guardrail on_topic")).code == 0


def test_a_graph_with_its_own_state_is_interrupted_and_resumed(run):
    turns = [
        {"input": "refund", "checks": [{"scorer": "equals", "value": "Are you sure?"}]},
        {"input": "yes"},
    ]
    ran = run(
        "with_interrupt:agent",
        says("a", "gold: refund, yes", input=None, turns=turns, state={"plan": "gold"}),
    )
    assert ran.code == 0, ran.output


@pytest.mark.parametrize("agent", ["with_pydantic_ai:agent", "with_adk:agent"])
def test_a_drafted_case_is_red_once_its_tool_is_renamed_and_the_real_one_stays_unrun(
    project, run, tmp_path, agent
):
    flags = ("--agent", agent, "--python", python())
    (project.root / "regression-dataset.jsonl").unlink()
    assert project.gate("add", ASKED, "--yes", "--runs", 2, *flags).code == 0
    (tmp_path / "real").unlink()
    project.commit()
    for file in ("store.py", agent.replace(":agent", ".py")):
        project.edit(file, "get_order_status", "find_order")
    ran = project.run("--base", "HEAD", *flags)
    assert (list(ran.statuses.values()), (tmp_path / "real").exists()) == (["regressed"], False), ran.output


def test_a_tool_that_hands_over_or_asks_the_user_is_one_call_and_gets_no_fake(project, run, ollama):
    project.edit(
        "store.py",
        "    return look_up(",
        "    from langgraph.types import interrupt\n    interrupt('Sure?')\n    return look_up(",
    )
    turns = [{"input": ASKED}, {"input": "yes"}]
    case = {"id": "a", "turns": turns, "checks": [LOOKED_UP, {"scorer": "no_tool_errors"}]}
    assert run("with_langgraph:agent", case).code == 0
    project.gate("add", ASKED, "--yes", "--runs", 1, "--agent", "with_langgraph:agent", "--python", python())
    assert (text := (project.root / "regression-dataset.jsonl").read_text()).count("\n") == 2
    assert "fakes" not in text


def test_init_finds_a_graph_and_writes_no_greeting_for_one_that_takes_an_object(project):
    for path in project.root.iterdir():
        path.unlink()
    source = (HERE / "agents/objects/with_interrupt.py").read_text()
    project.write("app.py", source.replace("question", "request"))
    said = project.gate("init", env={"VIRTUAL_ENV": python().removesuffix("/bin/python")}).stdout
    assert "The agent is app:agent" in said and """gate add '{"request": "...", "plan""" in said
    assert not (project.root / "regression-dataset.jsonl").exists()


def test_the_culprit_is_found_in_an_app_with_handoffs_and_parallel_guardrails(project, ollama, run):
    def model(body):
        told = json.dumps(body)
        if "Answer FINE" in told:
            return "STOP" if "mentions a number" in told else "FINE"
        return [call("transfer_to_clerk")] if "customer on" in told else clerk(body)

    ollama.script = model
    project.dataset({**says("order", "TRK-88213"), "input": ASKED})
    project.write("gate.toml", f'agent = "with_guardrails:agent"\npython = "{python()}"\n')
    project.commit()
    for old, new in {
        "about the shop.": "about our shop.",
        "is a jailbreak.": "mentions a number.",
        "Look orders up.": "Look orders up at once.",
        "Pass each": "Kindly pass each",
        "def guardrail(": "# Makes one.\ndef guardrail(",
    }.items():
        project.edit("with_guardrails.py", old, new)
    ran = project.run("--base", "HEAD", "--search-time", "200")
    assert ran.cases["order"]["culprits"] == [{"file": "with_guardrails.py", "line": 7}], ran.output
