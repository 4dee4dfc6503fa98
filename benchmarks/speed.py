"""The gate beside its peers: python -m benchmarks.speed [ROW...]

The peers are installed first. Everything is then timed in a network namespace that has only loopback.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import click

from benchmarks.contenders import PEERS, Contenders, install, lay_out
from gate.ollama.models import ready_model
from gate.ollama.server import ollama_server
from gate.store.files import home

MODEL = "smollm2-tools=hf.co/HuggingFaceTB/SmolLM2-1.7B-Instruct"
REAL_CASES = [
    ("Where is my order 1043?", "TRK-88213"),
    ("How many copies of book 3 are in stock?", "17"),
    ("Please cancel order 1057.", "cancel"),
    ("Find books by Mary Shelley.", "Frankenstein"),
]


def report(work, who, timed, note=""):
    click.echo(f"| {work} | {who} | {timed.seconds:.2f} s | {timed.megabytes:.0f} MB | {note} |")


def median(measure, times):
    return sorted((measure() for _ in range(times)), key=lambda timed: timed.seconds)[times // 2]


@contextmanager
def workspace(cases):
    with tempfile.TemporaryDirectory() as folder:
        lay_out(Path(folder), cases)
        yield Path(folder)


@contextmanager
def orders(count, light=True):
    """The demo's agent builds its tools' schemas anew for each call, which is slow in a fresh fork."""
    with workspace([(f"Where is my order 1043? (ticket {n})", "TRK-88213") for n in range(count)]) as work:
        if light:
            (work / "light_agent.py").replace(work / "agent.py")
        yield work


@contextmanager
def stand_in():
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.stand_in"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


@contextmanager
def default_ollama():
    """Started afresh for each peer, and not counted in its time."""
    with (
        patch.dict(os.environ, OLLAMA_NUM_PARALLEL="1"),
        ollama_server(None, home()) as server,
    ):
        yield server.url


def summary(work):
    result = json.loads((work / "gate-report/result.json").read_text())
    passed, trials = (sum(case[key] for case in result["cases"]) for key in ("passed", "trials"))
    return f"{result['verdict']}; {passed}/{trials} passed; {result['cost']['model_calls']} model calls"


def instant_gate(tools, work, url, *args):
    timed = tools.gate(
        work, "run", "--runs", 5, "--no-cache", "--model", "smollm2-tools", "--ollama-url", url, *args
    )
    assert timed.code == 0, timed.output
    return timed


def instant(tools, cases, times, peers, light=True):
    title = f"no latency, {cases:,} x 5" + ", the demo's agent" * (not light)
    with stand_in() as url, orders(cases, light) as work:
        report(title, "gate", median(lambda: instant_gate(tools, work, url), times), summary(work))

        def once(name):
            timed, passed = tools.peer(name, work, url, 5)
            assert passed == 5 * cases, timed.output
            return timed

        for name in peers:
            # Its first run only records a baseline.
            if name == "signaltest":
                once(name)
            report(title, name, median(lambda name=name: once(name), times))


def starts(tools):
    with orders(1000) as work:
        commit(work)
        report("start-up", "gate --help", median(lambda: tools.gate(work, "--help"), 9))
        report("start-up", "gate check, 1,000 cases", median(lambda: tools.gate(work, "check"), 9))
        for name in PEERS:
            report("start-up", name, median(lambda name=name: tools.start(name, work), 3))
    for name in ("gate", *PEERS):
        click.echo(f"| install | {name} | | {tools.megabytes(name):.0f} MB | |")


def slow_import(tools):
    with stand_in() as url, orders(100) as work:
        with (work / "agent.py").open("a") as module:
            module.write(
                f"import time\ntime.sleep(2)\nprint(end='x', file=open({str(work / 'imports')!r}, 'a'))\n"
            )
        timed = instant_gate(tools, work, url)
        report("2 s import, 100 x 5", "gate", timed, f"{len((work / 'imports').read_text())} imports")


def commit(work):
    who = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    for command in (["init", "-q"], ["add", "-A"], [*who, "commit", "-qm", "base"]):
        subprocess.run(["git", *command], cwd=work, check=True)


@contextmanager
def edited(work, name, old, new):
    before = (work / name).read_text()
    (work / name).write_text(before.replace(old, new))
    yield
    (work / name).write_text(before)


def real_gate(tools):
    with workspace(REAL_CASES) as work:
        commit(work)

        def run(title, *args):
            report(
                title, "gate", tools.gate(work, "run", "--cache-dir", work / "replies", *args), summary(work)
            )

        run("real model, cold, 36 runs", "--runs", 9)
        with edited(work, "agent.py", "MODEL =", "# A comment.\nMODEL ="):
            run("real model, no request changed, 36 runs", "--runs", 9)


def real_peers(tools):
    for name in ("loop", *PEERS):
        with workspace(REAL_CASES) as work, default_ollama() as url:
            timed, passed = tools.peer(name, work, url, 9)
            report("real model, cold, 36 runs", name, timed, f"{passed}/36 passed")


ROWS = {
    "start": starts,
    "instant": lambda tools: instant(tools, 100, 3, ["loop", *PEERS]),
    "instant-demo": lambda tools: instant(tools, 100, 1, ["loop", *PEERS], light=False),
    "instant-1k": lambda tools: instant(tools, 1000, 1, ["loop", "pydantic-evals"]),
    "instant-10k": lambda tools: instant(tools, 10_000, 1, []),
    "import": slow_import,
    "real-gate": real_gate,
    "real-peers": real_peers,
}


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option(
    "--tools", type=click.Path(path_type=Path), default=home() / "peers", help="Where to install them."
)
@click.option("--isolated", is_flag=True, hidden=True)
def main(rows, tools, isolated):
    rows = rows or list(ROWS)
    if isolated:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        click.echo("| Work | Tool | Time | Memory | |\n|---|---|---|---|---|")
        for row in rows:
            ROWS[row](Contenders(tools))
        return
    install(tools.absolute())
    if any(row.startswith("real") for row in rows):
        with ollama_server(None, home()) as server:
            ready_model(server, MODEL, home(), Path.cwd())
    again = [sys.executable, "-m", "benchmarks.speed", "--isolated", "--tools", str(tools.absolute()), *rows]
    os.execvp("unshare", ["unshare", "--net", *["--map-root-user"] * (os.geteuid() != 0), *again])


if __name__ == "__main__":
    main()
