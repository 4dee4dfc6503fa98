"""50 cases of a framework's agent with every reply cached: python -m benchmarks.warm"""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import click

from tests.fakes.ollama import FakeOllama
from tests.fakes.project import ORDER_CASE, Project
from tests.frameworks.setting_up import python

ROOT = Path(__file__).parents[1]
AGENTS = ROOT / "benchmarks/frameworks"
CASES, RUNS = 50, 3
LOOP = f"for _ in range({CASES * RUNS}): agent.run('Where is my order 1043?')"

# As the gate runs trials, each in a fork of one import, but with no gate.
FORKS = f"""
import gc, os, runpy
os.fork()
imports = runpy.run_path({str(ROOT / "gate/capture/imports.py")!r})["LateImports"]()
for _ in range({CASES * RUNS // 2}):
    imports.load()
    gc.freeze()
    if not os.fork():
        with imports.reported():
            agent.run("Where is my order 1043?")
        os._exit(0)
    os.wait()
"""


def seconds(work):
    def once():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    work()
    return f"{median(once() for _ in range(3)):.1f} s"


def row(module, url, folder, sources):
    project, interpreter = Project(folder, url), python()
    shutil.copy(AGENTS / f"{module}.py", project.root / "agent.py")
    cases = ({**ORDER_CASE, "id": f"c{n}", "input": f"Where is my order 1043? ({n})"} for n in range(CASES))
    project.dataset(*cases)

    def gate(target, source):
        ran = project.run("--agent", target, "--python", interpreter, env={"PYTHONPATH": str(source)})
        assert ran.code == 0, ran.output

    def alone(code):
        env = project.env | {"OLLAMA_HOST": url, "OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "none"}
        command = [interpreter, "-c", f"import agent\n{code}"]
        subprocess.run(command, cwd=project.root, env=env, check=True, stdout=subprocess.PIPE)

    times = [seconds(lambda source=source: gate("agent:run", source)) for source in sources]
    times += [seconds(lambda: gate("agent:agent", sources[-1]))]
    return [module, *times, *(seconds(lambda code=code: alone(code)) for code in (FORKS, LOOP, ""))]


@click.command()
@click.argument("older", nargs=-1, type=click.Path(exists=True, path_type=Path))
def main(older):
    """OLDER are checkouts of the gate to time as well."""
    sources = [*(each.absolute() for each in older), ROOT]
    titles = [
        "Agent",
        *map(str, older),
        "A function",
        "The agent itself",
        "Bare forks",
        "Bare loop",
        "Its import alone",
    ]
    click.echo(f"| {' | '.join(titles)} |")
    for module in ("with_langgraph", "with_agents_sdk"):
        with FakeOllama() as server, tempfile.TemporaryDirectory() as folder:
            click.echo(f"| {' | '.join(row(module, server.url, Path(folder), sources))} |")


if __name__ == "__main__":
    main()
