"""An agent is gated as it is: its tools are named from outside, and a mistake in naming it is no verdict."""

import sys

import pexpect
import pytest

from gate.agents.framework_tools import framework_tools
from tests.fakes.packages import environment
from tests.fakes.project import says

TOOLS = """
import asyncio, functools

def status(order_id, verbose=False):
    return {"where": "real"}

class Shop:
    @functools.cache
    def stock(self, title):
        return "real"

    async def price(self, title):
        return super().__repr__() and "real"

TABLE = {"status": status}
"""
AGENT = """
import asyncio, sys
from shop.tools import TABLE, Shop

def run(text):
    price = asyncio.run(Shop().price(title="Emma"))
    return " ".join([price, TABLE["status"](7)["where"], Shop().stock("Emma")])

if __name__ == "__main__":
    print(run(sys.stdin.read()))
"""
NAMED = 'tool_functions = ["shop.tools:status", "in_stock=shop/tools.py:Shop.stock", "shop.tools:Shop.price"]'


@pytest.mark.parametrize("flags", [("--agent", "agent:run"), ("--agent-cmd", f"{sys.executable} agent.py")])
def test_gate_toml_names_the_functions_that_fakes_replace(project, flags):
    project.write("shop/tools.py", TOOLS)
    project.write("agent.py", AGENT)
    project.write("gate.toml", NAMED)
    fakes = [{"tool": "status", "args": {"order_id": 7}, "result": {"where": "a"}}]
    fakes += [
        {"tool": "in_stock", "result": "b"},
        {"tool": "price", "args": {"title": "Emma"}, "result": "c"},
    ]
    project.dataset(says("faked", "c a b", fakes=fakes), says("real", "real real real"))
    ran = project.run(*flags, "--runs", 1)
    assert ran.code == 0, ran.output
    for trial in ran.trials:
        steps = [(step["name"], *step["args"].values()) for step in trial["trace"]["steps"]]
        assert steps == [("price", "Emma"), ("status", 7), ("in_stock", "Emma")]


@pytest.mark.parametrize("name", ["tools:get_order_state", "tool:get_order_status", "tools:TOOLS"])
def test_a_tool_function_that_is_not_there_is_bad_input(project, name):
    project.write("gate.toml", f'agent = "agent:run"\ntool_functions = "{name}"')
    assert project.run().code == 2


def test_a_function_takes_the_context_and_the_state_by_name(project):
    project.write("agent.py", "def run(text, deps, state): return f'{deps} {state}'")
    project.write("gate.toml", 'agent = "agent:run"\ncontext = { a = 1, b = 1 }\nstate = { c = 3 }')
    project.dataset(says("a", "{'a': 1, 'b': 2} {'c': 3}", context={"b": 2}))
    assert project.run().code == 0
    project.write("agent.py", "def run(text): return text")
    assert "has no such parameter" in project.run().stderr


def test_a_base_that_takes_no_context_is_still_compared_on_the_other_cases(project):
    project.write("agent.py", "def run(text): return 'ok'")
    project.dataset(says("old"))
    project.commit()
    project.write("agent.py", "def run(text, context=None): return str(context)")
    project.dataset(says("old"), says("new", context="ok"))
    assert project.run("--base", "HEAD").statuses == {"old": "regressed", "new": "new"}


@pytest.mark.parametrize(
    ("flag", "value", "said"),
    [
        ("--agent", "wrong:two", "needs customer besides the input"),
        ("--agent", "wrong:main", "takes no input"),
        ("--agent", "wrong:Bot", "is a class"),
        ("--agent", "wrong:NAME", "is a str"),
        ("--agent", "wrong:keyless", "lacks a key"),
        ("--agent", "agnet.py:run", "there is no file agnet.py"),
        ("--agent", "langgraph.json", "No such file"),
        ("--agent-cmd", f"{sys.executable} agnet.py", "can't open file"),
        ("--agent-cmd", f"{sys.executable} -m agnet", "No module named agnet"),
        ("--agent-cmd", "sh agnet.sh", "agnet.sh"),
        ("--agent-cmd", "node agnet.js", "Cannot run the agent"),
    ],
)
def test_a_wrong_entry_point_is_bad_input(project, flag, value, said):
    source = """
        import os
        NAME = "x"
        def two(text, customer): ...
        def main(): ...
        def keyless(text): return os.environ["SEARCH_API_KEY"]
        class Bot:
            def __init__(self, model): ...
    """
    project.write("wrong.py", source)
    ran = project.run(flag, value)
    assert (ran.code, said in ran.stderr, "floor" in ran.output) == (2, True, False), ran.output


@pytest.mark.parametrize(
    ("error", "code"), [("ThrottlingException: Too many requests", 3), ("TypeError: x", 1)]
)
def test_a_command_that_dies_of_its_providers_outage(project, error, code):
    assert project.run("--agent-cmd", f"echo '{error}' >&2; exit 1").code == code


def test_breakpoint_stops_in_the_terminal_and_stops_the_clock(project):
    project.write("agent.py", "def run(text):\n    mine = 6 * 7\n    breakpoint()\n    return 'ok'")
    project.dataset(says("a"))
    args = ["-m", "gate", "run", "--case", "a", "--trial", "1", "--timeout", "1"]
    with pexpect.spawn(sys.executable, args, cwd=project.root, env=project.env, timeout=60) as terminal:
        for typed, shown in (("", "(Pdb)"), ("import time; time.sleep(2.5); mine + 1", "43"), ("c", "pass ")):
            typed and terminal.sendline(typed)
            terminal.expect_exact(shown)
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 0


def test_libraries_keep_their_bytecode_and_the_users_files_get_none(project):
    environment(project.root / "backend/.venv", lib_py="WORD = 'ok'")
    project.write("backend/own.py", "")
    project.write("backend/bot.py", "import lib\ndef run(text):\n    import own\n    return lib.WORD")
    project.dataset(says("a"))
    ran = project.run("--agent", "backend/bot.py:run")
    assert (ran.code, ran.trials[0]["trace"].get("wrote")) == (0, None), ran.output
    assert [path.name.split(".")[0] for path in project.root.rglob("*.pyc")] == ["lib"]


def test_a_named_module_is_not_taken_for_a_librarys(project):
    project.write("api.py", "def status(): return 'real'")
    project.write("agent.py", "import requests, api\ndef run(text): return api.status()")
    project.write("gate.toml", 'agent = "agent:run"\ntool_functions = "api:status"')
    project.dataset(says("é", fakes=[{"tool": "status", "result": "ok"}]))
    assert project.run(env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}).code == 0


def test_the_source_shows_a_frameworks_tools_by_the_names_that_the_model_sees():
    source = """
from langchain.agents import create_agent
@tool("cancel")
def cancel_order(): ...
@agent.tool_plain
def stock(): ...
class Web(Tool):
    name = "web"
TOOLS = [cancel_order, search]
def run(text):
    model.bind_tools(tools=[by_hand])
    return create_agent(model, TOOLS)
"""
    assert framework_tools([source]) == {"cancel", "stock", "web", "search"}


def test_a_decorator_may_supply_a_parameter(project):
    source = """
        import functools
        def with_database(function):
            return functools.wraps(function)(lambda question: function(question, "ok"))
        @with_database
        def run(text, database): return database
    """
    project.write("agent.py", source)
    project.dataset(says("a"))
    assert project.run().code == 0
