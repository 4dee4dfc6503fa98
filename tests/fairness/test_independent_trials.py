"""A trial inherits nothing, counts once, and is not blamed for the server or the gate."""

import hashlib
import json
import sqlite3
import threading
import time

import pytest

from tests.fakes.project import says

CLIENT = """
import datetime, json, os, random, time, urllib.request, uuid

def chat(text, timeout=None, **options):
    messages = [{"role": "user", "content": text}]
    body = {"model": "fake", "stream": False, "messages": messages, "options": options}
    url = os.environ["OLLAMA_HOST"] + "/api/chat"
    with urllib.request.urlopen(url, json.dumps(body).encode(), timeout) as reply:
        return json.load(reply)["message"]["content"]
"""


def agent(project, source, *cases):
    project.write("agent.py", CLIENT + source)
    project.dataset(*cases or [says("a")])


def asked(body):
    return body["messages"][0]["content"]


@pytest.mark.parametrize(("options", "calls"), [("temperature=0", 1), ("seed=7", 1), ("temperature=0.7", 3)])
def test_runs_that_cannot_differ_are_paid_for_and_counted_once(project, ollama, options, calls):
    ollama.script = lambda body: "no" if "rude" in asked(body) else "ok"
    agent(project, f"def run(text): return chat('Be kind.', {options})")
    assert (project.run().cases["a"]["trials"], len(ollama.requests)) == (calls, calls)
    project.commit()
    project.edit("agent.py", "kind", "rude")
    assert project.run("--base", "HEAD").statuses == {"a": "regressed"}
    assert (len(ollama.requests) == 2) == (calls == 1)


def by_luck(body):
    """A greedy model, whose reply turns on every character of its prompt."""
    return "ok" if hashlib.sha256(asked(body).encode()).digest()[0] < 160 else "no"


@pytest.mark.parametrize("flags", [(), ("--no-cache",)])
@pytest.mark.parametrize(("wording", "red"), [("Now", False), ("The time", False), ("rude", True)])
def test_a_clock_read_at_import_makes_no_false_red(project, ollama, flags, wording, red):
    ollama.script = lambda body: "no" if "rude" in asked(body) else by_luck(body)
    clock = "NOW = f'Now: {datetime.datetime.now().isoformat()}'\n"
    agent(project, clock + "def run(text): return chat(NOW + text, temperature=0)", *map(says, "abcdefgh"))
    project.commit()
    project.edit("agent.py", "Now", wording)
    # The clock is the test's only luck, so a tiny budget keeps it from failing by chance.
    ran = project.run("--base", "HEAD", "--error-budget", 1e-4, *flags)
    assert ran.code == red, ran.output


@pytest.mark.parametrize(
    ("text", "flags", "hits"),
    [
        ("datetime.datetime.now(datetime.UTC).isoformat()", (), True),
        ("datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=5.5)))", (), True),
        ("datetime.datetime.now().strftime('%A %H:%M:%S.%f')", (), True),
        ("time.time()", (), True),
        ("os.getcwd()", (), True),
        ("uuid.uuid4()", ("--varies", "[0-9a-f-]{36}"), True),
        ("uuid.uuid4()", (), False),
        ("datetime.datetime.now() - datetime.timedelta(days=9)", (), False),
    ],
)
def test_a_clock_reading_is_no_change_to_the_cache(project, ollama, text, flags, hits):
    ollama.script = lambda _: "ok"
    agent(project, f"def run(text): return chat('It is %s.' % {text})".replace(f"% {text}", f"% ({text})"))
    for _ in range(2):
        assert project.run("--runs", 1, *flags).code == 0
    assert len(ollama.requests) == (1 if hits else 2)


def test_a_reply_that_tells_the_time_is_not_used_again(project, ollama):
    ollama.script = lambda body: f"ok, {asked(body)}"
    agent(project, "def run(text): return chat(datetime.datetime.now().isoformat())")
    first, second = (project.run("--runs", 1).trials[0]["trace"]["answer"] for _ in range(2))
    assert first != second


@pytest.mark.parametrize(
    ("start", "draw", "different"),
    [
        ("rng = random.Random()", "rng.random()", 4),
        ("drawn = random.random()", "drawn", 4),
        ("drawn = uuid.uuid4()", "drawn", 4),
        ("rng = random.Random(1)", "rng.random()", 1),
    ],
)
def test_each_trial_draws_as_a_new_process_would(project, start, draw, different):
    agent(project, f"{start}\ndef run(text): return f'ok {{{draw}}}'")
    trials = project.run("--runs", 4, "--jobs", 1).trials
    assert len({trial["trace"]["answer"] for trial in trials}) == different


def tree(project):
    files = (path for path in project.root.rglob("*") if path.is_file() and "gate-report" not in path.parts)
    return {path: path.read_bytes() for path in files}


SCRIBBLER = """
import shutil
from pathlib import Path
HERE = Path(__file__).parent
Path("made-at-import").write_text("x")

def run(text):
    clean = (HERE / "notes/a.txt").read_text() == "a" and not Path("scratch").exists()
    clean = clean and Path("made-at-import").read_text() == "x" and Path("gone/b.txt").exists()
    (HERE / "notes/a.txt").write_text("z")
    Path("made-at-import").write_text("y")
    Path("scratch/deep").mkdir(parents=True)
    shutil.rmtree("gone")
    return "ok" if clean else "dirty"

if __name__ == "__main__": print(run(""))
"""


@pytest.mark.parametrize("flags", [(), ("--agent-cmd", "python3 agent.py")])
def test_each_trial_starts_from_the_same_files_and_leaves_the_users_alone(project, flags):
    agent(project, SCRIBBLER)
    project.write("notes/a.txt", "a")
    project.write("gone/b.txt", "b")
    before = tree(project)
    ran = project.run("--runs", 6, "--jobs", 2, *flags)
    assert (ran.statuses, tree(project) == before) == ({"a": "passing"}, True), ran.output
    project.write("notes/a.txt", "edited")
    assert project.run(*flags).code == 1


REMEMBERS = """
import sqlite3
db = sqlite3.connect("memory.db")

def run(text):
    for (known,) in db.execute("select answer from memory"):
        return known
    db.execute("insert into memory values (?)", [answer := "ok"])
    db.commit()
    return answer
"""


def test_an_agent_that_remembers_answers_is_red_after_a_break(project):
    agent(project, REMEMBERS)
    project.write(".gitignore", "*.db\n")
    sqlite3.connect(project.root / "memory.db").execute("create table memory (answer)").connection.close()
    project.commit()
    assert project.run("--base", "HEAD").code == 0
    project.edit("agent.py", '"ok"', '"wrong"')
    assert project.run("--base", "HEAD").statuses == {"a": "regressed"}


@pytest.mark.parametrize("path", ["'out.txt'", "Path(__file__).with_name('out.txt')"])
def test_the_users_scorer_sees_what_the_trial_wrote(project, path):
    case = {"id": "a", "input": "a", "checks": [{"scorer": "python", "function": "mine:wrote"}]}
    agent(project, "def run(text):\n    open('out.txt', 'w').write('ok')\n    return 'done'", case)
    project.write(
        "mine.py", f"from pathlib import Path\nOUT = {path}\ndef wrote(run): return open(OUT).read() == 'ok'"
    )
    assert project.run("--out", "before").code == 0
    assert project.gate("score", "before").code == 3
    project.edit("agent.py", "'ok'", "'no'")
    assert project.run("--baseline", "before").statuses == {"a": "regressed"}


APOLOGISES = """
def run(text):
    for _ in range({tries}):
        try:
            return chat(text, timeout=0.5)
        except OSError:
            pass
    return "Sorry."
"""


@pytest.mark.parametrize("check", [{"value": "ok"}, {"none": ["secret"]}])
@pytest.mark.parametrize(("hangs", "tries", "code"), [(99, 1, 3), (1, 2, 0), (0, 1, 0)])
def test_an_agent_that_gives_up_on_a_hung_server_is_undecided(project, ollama, check, hangs, tries, code):
    ollama.script = lambda _: time.sleep(3 * (len(ollama.requests) <= hangs)) or "ok"
    agent(project, APOLOGISES.format(tries=tries), says("a", checks=[{"scorer": "contains", **check}]))
    ran = project.run("--runs", 1)
    assert ran.code == code, ran.output
    assert (ran.trials[0]["trace"]["steps"][-1].get("error") == "abandoned") == (code == 3)


def test_a_call_that_the_agent_never_meant_to_wait_for_is_no_outage(project, ollama):
    ollama.script = lambda body: time.sleep(3 if asked(body) == "slow" else 0.3) or "ok"
    start = "threading.Thread(target=chat, args=['slow'], daemon=True).start()"
    agent(project, f"import threading\ndef run(text):\n    {start}\n    return chat(text)")
    assert project.run("--runs", 1).code == 0


def test_waiting_behind_other_trials_fails_none(project, ollama):
    one_at_a_time = threading.Lock()

    def slow(_):
        with one_at_a_time:
            return time.sleep(0.2) or "ok"

    ollama.script = slow
    agent(project, APOLOGISES.format(tries=1), *map(says, "abcd"))
    ran = project.run("--jobs", 8)
    assert set(ran.statuses.values()) == {"passing"}, ran.output
    assert len(ollama.requests) > 12


def test_one_slow_day_is_not_remembered(project, ollama):
    agent(
        project,
        "def run(text): return chat(text)",
        says("a", checks=[{"scorer": "budget", "max_seconds": 0.5}]),
    )
    for delay, code in ((0.7, 1), (0.7, 1), (0, 0)):
        ollama.script = lambda _, delay=delay: time.sleep(delay) or "ok"
        assert project.run("--runs", 1, "--min-pass-rate", 1).code == code


def test_replies_do_not_outlive_the_servers_context_length(project, ollama):
    ollama.script = lambda _: "ok"
    agent(project, "def run(text): return chat(text)")
    for ollama.context, calls in ((4096, 1), (4096, 1), (2048, 2)):
        project.run("--runs", 1)
        assert len(ollama.requests) == calls


@pytest.mark.parametrize(
    "env",
    [{"AUTHOR": "Hemingway"}, {"DB_PASSWORD": "Hemingway"}, {"DB_URL": "postgres://app:Hemingway@db/a"}],
)
def test_an_ordinary_word_is_stored_as_it_was_said(project, env):
    agent(project, "def run(text): return 'It is by Hemingway.'", says("a", "Hemingway"))
    assert project.run(env=env).trials[0]["trace"]["answer"] == "It is by Hemingway."
    assert project.gate("score", "gate-report").code == 0


KEY = "k3y-0f-the-shop-1234"


def test_a_masked_trial_keeps_its_verdict(project):
    agent(project, "def run(text): return os.environ['SHOP_KEY']", says("a", "the-shop"))
    env = {"SHOP_KEY": KEY}
    assert project.run("--out", "before", env=env).code == 0
    assert project.gate("score", "before", env=env).code == 0
    project.edit("agent.py", "os.environ['SHOP_KEY']", "'no'")
    assert project.run("--baseline", "before", env=env).statuses == {"a": "regressed"}
    project.dataset(says("a", "shop"))
    assert project.gate("score", "before", env=env).code == 3


@pytest.mark.parametrize(
    ("line", "secret", "hidden"),
    [
        (f'export SHOP_KEY="{KEY}"  # ours', KEY, True),
        ("DB_URL=postgres://app:Hemingway@db/a", "Hemingway", True),
        (f"SHOP_NAME={KEY}", KEY, False),
    ],
)
def test_keys_from_a_dotenv_file_reach_no_report_and_no_cache(
    project, ollama, tmp_path, line, secret, hidden
):
    ollama.script = asked
    project.write(".env", line)
    agent(project, "def run(text): return chat(open('.env').read())")
    ran = project.run("--runs", 1, "--min-pass-rate", 1)
    assert (secret in ran.output + ran.report + json.dumps(ran.trials)) != hidden
    assert bool([path for path in (tmp_path / "home/replies").rglob("*") if path.is_file()]) != hidden


@pytest.mark.parametrize(
    ("text", "hidden"), [("sk-proj-" + "aB3" * 12, True), ("sk-learn-is-a-library-for-python", False)]
)
def test_a_key_is_known_by_its_form_wherever_it_came_from(project, text, hidden):
    agent(project, f"def run(text): return 'ok, use\\n{text}'")
    assert (text in json.dumps(project.run("--runs", 1).trials)) != hidden


@pytest.mark.parametrize(("flags", "shared"), [((), False), (("--read-only", "data/index/"), True)])
def test_data_that_is_only_read_is_not_copied(project, flags, shared):
    project.write("data/index/words.txt", "ok")
    inode = (project.root / "data/index/words.txt").stat().st_ino
    agent(
        project,
        "def run(text): return f\"<{os.stat('data/index/words.txt').st_ino}>\"",
        says("a", f"<{inode}>"),
    )
    assert (project.run(*flags).code == 0) == shared
