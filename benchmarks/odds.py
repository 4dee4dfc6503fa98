"""What the model's own odds save and find, on the real model: python -m benchmarks.odds"""

import asyncio
import json
import os
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import click
from ollama._utils import convert_function_to_tool

from benchmarks.fixed_size import matching_runs
from benchmarks.real_agents import EDITS, edit, repository, timed_gate
from benchmarks.speed import MODEL
from gate.ollama.models import ready_model
from gate.ollama.server import ollama_server
from gate.proxy.forwarding import new_client
from gate.proxy.odds.choices import Interest
from gate.proxy.seeds import seed_for
from gate.proxy.upstream import Upstream
from gate.report import words
from gate.store.files import home
from gate.trace.dialects import DIALECTS
from gate.trace.messages import Message
from gate.trace.writer import write_message
from gate.verdict.results import Doubt
from gate.verdict.trials import Trial

DEMO = Path(__file__).parents[1] / "gate/demo"
AGENT = click.option("--agent", type=click.Choice(list(EDITS)), default="demo", show_default=True)
PATHS = {"native": "/api/chat", "v1": "/v1/chat/completions"}


async def replies(server, path, sampling, runs, recurs):
    sys.path.insert(0, str(DEMO))
    import agent

    dialect, said, shortened = DIALECTS[path], [], []
    tools = [convert_function_to_tool(tool).model_dump(exclude_none=True) for tool in agent.TOOLS]
    options = {"options": sampling | {"num_predict": 80}} if dialect.native else sampling | {"max_tokens": 80}
    async with new_client() as http:
        upstream = Upstream(server, http, 1, 600)
        for number, line in enumerate((DEMO / "regression-dataset.jsonl").read_text().splitlines()):
            opening = [
                Message(role="system", content=agent.PROMPT),
                Message(role="user", content=json.loads(line)["input"]),
            ]
            talks = [list(opening) for _ in range(runs)]
            for step, (trial, talk) in product(range(2), enumerate(talks)):
                if talk[-1].role == "assistant":
                    continue
                messages = [write_message(each, dialect.native) for each in talk]
                body = {
                    "model": agent.MODEL,
                    "messages": messages,
                    "tools": tools,
                    "stream": False,
                    **options,
                }
                body, _ = dialect.prepare(body, 10_000 * number + 10 * trial + step + 1)
                before = upstream.shortcuts.taken.total()
                _, reply = await upstream.call(
                    path, body, dialect, {}, Interest(recurs=True) if recurs else None
                )
                shortened.append(upstream.shortcuts.taken.total() > before)
                calls = reply.message.calls
                said.append(
                    (reply.message.content, [(call.name, call.args) for call in calls], reply.output_tokens)
                )
                results = (json.dumps(agent.use_tool(call.name, call.args)) for call in calls)
                talk += [reply.message, *(Message(role="tool", content=result) for result in results)]
    return said, shortened, upstream.shortcuts.notes


@click.group()
def main():
    pass


def row(*cells):
    click.echo(f"| {' | '.join(map(str, cells))} |")


class Loop:
    """One bare loop on a new server. Its time for fewer runs is that of each case's first ones."""

    def __init__(self, work, runs):
        cases = map(json.loads, (work / "regression-dataset.jsonl").read_text().splitlines())
        jobs = [
            [case["id"], trial, case["input"], [seed_for(case["id"], trial, call) for call in range(1, 9)]]
            for case, trial in product(cases, range(1, runs + 1))
        ]
        with ollama_server(None, home()) as server:
            ready_model(server, MODEL, home(), work)
            started = time.perf_counter()
            lines = subprocess.check_output(
                [sys.executable, Path(__file__).parent / "seeded_loop.py"],
                input=json.dumps(jobs).encode(),
                cwd=work,
                env=os.environ | {"OLLAMA_HOST": server.url},
            )
            self._seconds = time.perf_counter() - started
        self._runs = {(case, trial): rest for case, trial, *rest in map(json.loads, lines.splitlines())}

    def seconds(self, runs):
        return self._seconds - sum(seconds for (_, n), (seconds, _) in self._runs.items() if n > runs)

    def identical(self, work, runs):
        """How many of the gate's replies are the loop's."""
        trials = map(Trial.model_validate_json, (work / "gate-report/trials.jsonl").read_text().splitlines())
        same = [
            [[step.reply.content, [[call.name, call.args] for call in step.reply.calls]]]
            == self._runs[trial.case, trial.trial][1][at : at + 1]
            for trial in trials
            if trial.trial <= runs
            for at, step in enumerate(trial.trace.model_calls)
        ]
        return f"{sum(same)} of {len(same)} identical"


@main.command()
@AGENT
@click.option("--temperature", default=0.2, show_default=True)
@click.option("--runs", "sizes", default=[3, 10], multiple=True, show_default=True)
@click.option("--edits", is_flag=True, help="Also time two edits, beside a fixed-size test of equal power.")
def speed(agent, temperature, sizes, edits):
    """`gate run` with a cold cache, beside a bare loop with the same seeds. Each has a new server."""
    fixed = matching_runs(5) if edits else 0
    with repository(agent, temperature) as work:
        loop = Loop(work, max(*sizes, fixed))

        def compare(title, runs, seconds, result, *more):
            times = f"{loop.seconds(runs):.0f} s", f"{seconds:.0f} s", f"{loop.seconds(runs) / seconds:.2f}"
            row(agent, temperature, title, *times, f"{result['cost']['trials']} trials", *more)

        for runs in sizes:
            # With so low a floor, the gate runs no more trials than the loop does.
            timing = timed_gate(work, f"--runs={runs}", "--no-cache", "--min-pass-rate=0.1")
            compare(f"{runs} runs", runs, *timing, loop.identical(work, runs))
        if edits:
            # The cache holds what a run on the default branch would leave.
            timed_gate(work, "--min-pass-rate=0.5")
            for kind, change in (("harmless", EDITS[agent].harmless[0]), ("breaking", EDITS[agent].breaking)):
                edit(work, *change)
                seconds, result = timed_gate(work, "--base=HEAD", "--search-time=0")
                compare(f"a {kind} edit, against {fixed} runs", fixed, seconds, result, result["verdict"])


@main.command()
@AGENT
@click.option("--kind", "kinds", type=click.Choice(["mild", "harmless"]), multiple=True)
def edits(agent, kinds):
    """The verdict on each mild and each harmless edit, at a temperature of 0.8."""
    with repository(agent, 0.8) as work:
        timed_gate(work, "--min-pass-rate=0.5")
        for kind in kinds or ("mild", "harmless"):
            for old, new in getattr(EDITS[agent], kind):
                edit(work, old, new)
                seconds, result = timed_gate(work, "--base=HEAD", "--search-time=0")
                notable = [
                    f"{case['id']} {case['status']} {case['passed']}/{case['trials']} "
                    + (words.doubt(Doubt(**case["doubt"])) if case.get("doubt") else "")
                    for case in result["cases"]
                    if case["trials"] > 3 or case.get("doubt")
                ]
                row(
                    agent,
                    kind,
                    new,
                    result["verdict"],
                    f"{seconds:.0f} s",
                    result["cost"]["trials"],
                    *notable,
                )


@main.command()
@click.option("--api", type=click.Choice(list(PATHS)), default="native", show_default=True)
@click.option("--engine", type=click.Choice(["llama.cpp", "ollama"]), default="llama.cpp", show_default=True)
@click.option("--sampling", default='{"temperature": 0.8}', show_default=True, help="Options, as JSON.")
@click.option("--runs", default=30, show_default=True, help="For each of the five cases.")
def same(api, engine, sampling, runs):
    """The demo's conversations with the same seeds twice, with shortcuts and without."""
    os.environ["OLLAMA_NEW_ENGINE"] = str(int(engine == "ollama"))
    found = []
    for recurs in (False, True):
        with ollama_server(None, home()) as server:
            ready_model(server, MODEL, home(), Path.cwd())
            started = time.perf_counter()
            said, shortened, notes = asyncio.run(
                replies(server, PATHS[api], json.loads(sampling), runs, recurs)
            )
            found.append((said, time.perf_counter() - started))
    (asked, slow), (remembered, quick) = found
    equal = sum(a == b for a, b in zip(asked, remembered, strict=False))
    # The server's own arithmetic depends on what it has read before, so its own replies can differ too.
    for at in (at for at, (a, b) in enumerate(zip(asked, remembered, strict=False)) if a != b):
        click.echo(f"{'From memory' if shortened[at] else 'From the server'}: {asked[at]} {remembered[at]}")
    notes = [f"{sum(shortened)} from memory", *notes]
    row(api, engine, sampling, f"{equal} of {len(asked)}", f"{slow:.0f} s", f"{quick:.0f} s", *notes)


if __name__ == "__main__":
    main()
