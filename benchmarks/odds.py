"""What finishing replies from memory saves, and whether it changes any: python -m benchmarks.odds"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import click
from ollama._utils import convert_function_to_tool

from benchmarks.speed import MODEL
from gate.ollama.models import ready_model
from gate.ollama.server import ollama_server
from gate.onboarding.demo import copy_demo
from gate.proxy.forwarding import new_client
from gate.proxy.upstream import Upstream
from gate.store.files import home
from gate.trace.dialects import DIALECTS
from gate.trace.messages import Message
from gate.trace.writer import write_message

DEMO = Path(__file__).parents[1] / "gate/demo"
LOOP = """
import agent, json
for line in open("regression-dataset.jsonl"):
    for _ in range({runs}):
        agent.run(json.loads(line)["input"])
"""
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
                _, reply = await upstream.call(path, body, dialect, {}, recurs)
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


@main.command()
@click.option("--temperature", default=0.2, show_default=True)
@click.option("--runs", default=3, show_default=True)
def speed(temperature, runs):
    """`gate run` on the demo with a cold cache, beside a bare loop. Each has a new server."""
    with tempfile.TemporaryDirectory() as folder:
        copy_demo(work := Path(folder))
        agent = work / "agent.py"
        agent.write_text(agent.read_text().replace('"temperature": 0.2', f'"temperature": {temperature}'))
        with ollama_server(None, home()) as server:
            ready_model(server, MODEL, home(), work)
            loop = timed(work, "-c", LOOP.format(runs=runs), OLLAMA_HOST=server.url)
        # With so low a floor, the gate runs no more trials than the loop does.
        gate = timed(work, "-m", "gate", "run", f"--runs={runs}", "--no-cache", "--min-pass-rate=0.01")
        trials = json.loads((work / "gate-report/result.json").read_text())["cost"]["trials"]
    click.echo(
        f"| {temperature} | {runs} | {trials} trials | {loop:.0f} s | {gate:.0f} s | {loop / gate:.2f} |"
    )


def timed(work, *args, **env):
    started = time.perf_counter()
    subprocess.run([sys.executable, *args], cwd=work, env=os.environ | env, capture_output=True, check=True)
    return time.perf_counter() - started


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
    row = [api, engine, sampling, f"{equal} of {len(asked)}", f"{slow:.0f} s", f"{quick:.0f} s", *notes]
    click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
