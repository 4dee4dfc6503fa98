"""After a red, the gate finds the line that caused it."""

import json
import signal
import threading

import pytest

from tests.fakes.github import FakeGitHub
from tests.fakes.ollama import order_model
from tests.fakes.packages import environment, offline, wheel
from tests.fakes.project import ORDER_CASE, says

pytestmark = pytest.mark.searches
SIDE_BY_SIDE = """
import json, os, random, time, urllib.request
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

TOPIC = "Say whether this is about books."
SAFETY = "Decide if somebody attempts a jailbreak."
HELP = "You help the customers of a bookstore."

def ask(system, text):
    time.sleep(random.SystemRandom().random() / 20)
    system += f"\\nIt is {datetime.now()}."
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    body = json.dumps({"model": "fake", "messages": messages, "stream": False}).encode()
    with urllib.request.urlopen(os.environ["OLLAMA_HOST"] + "/api/chat", body) as reply:
        return json.load(reply)["message"]["content"]

def run(text):
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(ask, [TOPIC, SAFETY, HELP], [text] * 3))
    return "blocked" if "no" in answers else answers[-1]
"""


def line_of(project, file, text):
    lines = (project.root / file).read_text().splitlines()
    return {"file": file, "line": next(at for at, line in enumerate(lines, 1) if text in line)}


@pytest.fixture
def broken(project):
    """One harmful line among five."""
    project.commit()
    project.edit("agent.py", "a bookstore.", "a bookstore. Be kind.")
    project.edit("agent.py", "def run(", "# The entry point.\ndef run(")
    project.edit("tools.py", "Find where an order is.", "Deprecated.")
    project.edit("tools.py", "shipped as", "was shipped as")
    project.write("README.md", "An agent.\n")
    return line_of(project, "tools.py", "Deprecated.")


def test_the_harmful_line_is_named_everywhere_and_the_others_nowhere(project, broken):
    before = project.git("status", "--short"), project.git("diff")
    ran = project.run("--base", "HEAD")
    assert ran.code == 1, ran.output
    assert ran.cases["order-status"]["culprits"] == [broken]
    evidence = "without this line 6/6, with it 0/6"
    for text in (ran.stdout, ran.report, (ran.out / "junit.xml").read_text()):
        assert f"tools.py:{broken['line']}" in text and evidence in text
        assert "Be kind" not in text
    annotation = (ran.out / "annotations.txt").read_text().splitlines()[0]
    assert annotation.startswith(f"::error file=tools.py,line={broken['line']},") and evidence in annotation
    assert (project.git("status", "--short"), project.git("diff")) == before

    off = project.run("--base", "HEAD", "--search-time", "0")
    assert (off.code, off.cases["order-status"]["culprits"]) == (1, [])
    assert len(off.trials) == len(ran.trials)
    assert "Cause" not in off.report and "Be kind" in off.report and "Deprecated" in off.report


def test_edits_that_the_model_cannot_see_cost_it_nothing(project):
    project.commit()
    project.edit("agent.py", 'return reply["content"]', 'return reply["content"][:5]')
    project.edit("agent.py", "def chat(", "def converse(")
    project.edit("agent.py", ":= chat(", ":= converse(")
    ran = project.run("--base", "HEAD")
    assert ran.cases["order-status"]["culprits"] == [line_of(project, "agent.py", "[:5]")]
    assert ran.result["search_cost"]["model_calls"] == 0


def test_each_case_gets_its_own_culprit_and_a_setting_can_be_one(project):
    project.write("agent.py", 'def run(text, context):\n    return f"{context[text]}!"\n')
    project.write("gate.toml", 'agent = "agent:run"\n[context]\na = "ok"\nb = "fine"\nc = "ok"\n')
    project.dataset(says("a"), says("b", "fine"), says("c", "!"))
    project.commit()
    project.write("gate.toml", 'agent = "agent:run"\n[context]\na = "no"\nb = "fine too"\nc = "ok"\n')
    project.edit("agent.py", "!", ".")
    cases = project.run("--base", "HEAD").cases
    assert {id: case["culprits"] for id, case in cases.items()} == {
        "a": [{"file": "gate.toml", "line": 3}],
        "b": [],
        "c": [{"file": "agent.py", "line": 2}],
    }


def test_one_bump_among_two_is_the_culprit(project, tmp_path):
    for name, version, word in (("lib", 1, "ok"), ("lib", 2, "no"), ("other", 1, ""), ("other", 2, "")):
        wheel(tmp_path / "wheels", name, version, f"WORD = {word!r}")
    project.env |= offline(tmp_path / "wheels")
    project.write("agent.py", "import lib\ndef run(text):\n    return lib.WORD\n")
    project.write("requirements.txt", "other==1\nlib==1\n")
    project.write(".gitignore", ".venv\n")
    project.dataset(says("a"))
    project.commit()
    project.write("requirements.txt", "other==2\nlib==2\n")
    environment(project.root / ".venv", lib_py="WORD = 'no'")
    ran = project.run("--base", "HEAD", "--search-time", "200")
    assert ran.cases["a"]["culprits"] == [{"file": "requirements.txt", "line": 2}], ran.output


def test_calls_made_side_by_side_are_cached_and_compared_each_with_its_like(project, ollama):
    ollama.script = lambda body: "no" if "any request" in body["messages"][0]["content"] else "ok"
    project.write("agent.py", SIDE_BY_SIDE)
    project.dataset(says("a"), says("b"))
    project.commit()
    project.run()
    again = project.run("--base", "HEAD").result
    assert (again["cost"]["model_calls"], again["notes"]) == (0, [])

    project.edit("agent.py", "attempts a jailbreak", "attempts any request")
    project.edit("agent.py", "a bookstore.", "a bookstore. Be kind.")
    for case in project.run("--base", "HEAD").cases.values():
        assert case["culprits"] == [line_of(project, "agent.py", "any request")]
        assert sorted(change["diff"] for change in case["example"]["changes"]) == [
            ["- Decide if somebody attempts a jailbreak.", "+ Decide if somebody attempts any request."],
            ["- You help the customers of a bookstore.", "+ You help the customers of a bookstore. Be kind."],
        ]


@pytest.fixture
def stalled(ollama):
    """Set once the search asks the model, which then does not answer."""
    asked, ended = threading.Event(), threading.Event()

    def model(body):
        if ("Be kind" in json.dumps(body)) != ("Deprecated" in json.dumps(body)):
            asked.set()
            ended.wait(100)
        return order_model(body)

    ollama.script = model
    yield asked
    ended.set()


def test_the_verdict_is_published_first_and_stands_if_the_search_is_interrupted(
    project, broken, stalled, tmp_path
):
    with FakeGitHub() as github:
        process = project.start("run", env=github.env(tmp_path, base=project.git("rev-parse", "HEAD")))
        assert stalled.wait(100)
        assert "1 of 1 case regressed" in github.comments[0]["body"]
        assert json.loads((project.root / "gate-report/result.json").read_text())["verdict"] == "regression"
        process.send_signal(signal.SIGINT)
        ran = project.finish(process)
        [comment] = github.comments
    assert ran.code == 1, ran.output
    assert "No cause was shown: the search was interrupted" in comment["body"]
    assert "now looking" not in comment["body"]


def test_a_search_that_runs_out_of_time_calls_nothing_a_cause(project, broken, stalled):
    ran = project.run("--base", "HEAD", "--search-time", "5")
    assert (ran.code, ran.cases["order-status"]["culprits"]) == (1, [])
    assert "its 5 s ran out" in ran.report and "Still open" in ran.report and "Cause:" not in ran.report


def test_a_green_run_tells_of_another_path_and_more_tokens(project, ollama):
    def model(body):
        repeats = "twice" in body["messages"][0]["content"] and len(body["messages"]) == 4
        return order_model({**body, "messages": body["messages"][:2]} if repeats else body)

    ollama.script = model
    project.dataset(ORDER_CASE)
    project.commit()
    project.run()
    project.edit("agent.py", "a bookstore.", "a bookstore. Be kind.")
    assert project.run("--base", "HEAD").cases["order-status"]["moved"] == []
    project.edit("agent.py", "Be kind.", "Look twice.")
    ran = project.run("--base", "HEAD")
    assert (ran.code, ran.cases["order-status"]["moved"]) == (0, ["path", "tokens"])
    folded = ran.report.partition("<details>")[2]
    assert "get_order_status → get_order_status > get_order_status; tokens 50 → 75" in folded


def test_a_new_tool_keeps_its_fake_in_every_mix(project, tmp_path):
    project.write("agent.py", 'def run(text):\n    return "ok"\n')
    project.dataset(says("a"))
    project.commit()
    project.write("mail.py", f"def send_mail():\n    open({str(tmp_path / 'sent')!r}, 'w')\n")
    project.write("agent.py", 'import mail\ndef run(text):\n    mail.send_mail()\n    return "no"\n')
    faked = 'tool_functions = ["mail:send_mail"]\nfakes = [{ tool = "send_mail", result = "sent" }]\n'
    project.write("gate.toml", f'agent = "agent:run"\n{faked}')
    ran = project.run("--base", "HEAD")
    assert ran.cases["a"]["culprits"] == [{"file": "agent.py", "line": 4}], ran.output
    assert not (tmp_path / "sent").exists()


@pytest.mark.parametrize("was_inline", [False, True])
def test_the_harmful_line_is_found_in_a_prompt_that_moves_to_another_file(project, was_inline):
    rules = "RULES = [\n" + "".join(f'    "rule {n}",\n' for n in range(40)) + "]\n"
    run = 'def run(text):\n    return "no" if "be rude" in RULES else "ok"\n'
    project.write("old.py", rules * (not was_inline))
    project.write("agent.py", (rules if was_inline else "from old import RULES\n") + run)
    project.dataset(says("a"))
    project.commit()
    (project.root / "old.py").unlink()
    project.write("new.py", rules.replace("rule 35", "be rude"))
    project.write("agent.py", "from new import RULES\n" + run)
    ran = project.run("--base", "HEAD")
    assert {"file": "new.py", "line": 37} in ran.cases["a"]["culprits"], ran.output
