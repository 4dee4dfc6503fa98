"""Pull requests to quirky agents, through the whole `gate` command: python -m benchmarks.pull_requests"""

import json
import random
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from tabulate import tabulate

from benchmarks.simulation import REFERENCE
from tests.fakes.ollama import FakeOllama
from tests.fakes.packages import environment, offline, wheel
from tests.fakes.project import Project, says

TRAITS = (
    *("temperature 0", "clock", "fixed seed", "drawn seeds", "threads", "retries", "client timeout"),
    *("scratch files", "ignored data", "dependency", "known failure", "command", "warm base"),
)
CHANCE_OF_A_TRAIT, CASES = 0.3, 5
HARMLESS = ("README edit", "code comment", "reworded prompt", "harmless bump")
HARMFUL = ("prompt breaks all", "code breaks all", "bump breaks all", "prompt breaks one case")
LIB = {1: "polish = str.strip", 2: "polish = str.lower", 3: "def polish(text): return text[:2]"}


@dataclass(frozen=True)
class PullRequest:
    name: str
    change: str
    traits: list[str]
    # By case. The first always passes on the base, so that there is something to break.
    rates: dict[str, float]


def draw(seed: int, number: int, change: str) -> PullRequest:
    name = f"{seed}-{change}-{number}".replace(" ", "-")
    rng = random.Random(name)
    traits = [trait for trait in TRAITS if rng.random() < CHANCE_OF_A_TRAIT]
    rates = [1.0, *rng.choices(REFERENCE, k=CASES - 1)]
    rates += [rng.choice([0, 0.1, 0.3])] if "known failure" in traits else []
    traits += ["dependency"] if "bump" in change else []
    return PullRequest(name, change, traits, {f"{name}-{at}": rate for at, rate in enumerate(rates)})


def model(pull: PullRequest, body: dict) -> str:
    """Right as often as the case's rate. Its luck turns on the seed, the clock and the wording."""
    wording, clock, question, attempt = json.loads(body["messages"][0]["content"])
    if "client timeout" in pull.traits and random.random() < 0.02:
        time.sleep(2)
    seed = None if "temperature 0" in pull.traits else body["options"]["seed"]
    # Where nothing is left to chance, a wording that changed an answer would not be harmless.
    is_fixed = not clock and not {"temperature 0", "fixed seed"}.isdisjoint(pull.traits)
    luck = random.Random(repr([is_fixed or wording, clock, question, attempt, seed]))
    if "retries" in pull.traits and attempt == 0 and luck.random() < 0.3:
        return ""
    is_broken = wording == "Be rude." or (wording == "Be curt." and question.endswith("-0"))
    return "right" if not is_broken and luck.random() < pull.rates.get(question, 1) else "wrong"


def depend(project: Project, shared: Path, version: int) -> None:
    project.write("requirements.txt", f"lib=={version}\n")
    (project.root / ".venv").unlink(missing_ok=True)
    (project.root / ".venv").symlink_to(shared / f"venv{version}")


def set_up(project: Project, pull: PullRequest, shared: Path) -> None:
    project.env |= offline(shared / "wheels") | {"GATE_HOME": str(shared / "home")}
    project.write("agent.py", Path(__file__).with_name("quirky_agent.py").read_text())
    project.write("traits.json", json.dumps(pull.traits))
    project.write(".gitignore", ".venv\ndata/\n*.db\nquestion.txt\ngate-report/\n")
    project.dataset(*(says(case, "right") for case in pull.rates))
    if "ignored data" in pull.traits:
        project.write("data/index.json", "{}")
    if "dependency" in pull.traits:
        depend(project, shared, 1)
    if "command" in pull.traits:
        python = ".venv/bin/python" if "dependency" in pull.traits else "python3"
        project.write("gate.toml", f'agent_cmd = "{python} agent.py"\n')
    project.commit()
    if "warm base" in pull.traits:
        project.run("--base", "HEAD")


def change(project: Project, kind: str, shared: Path) -> None:
    wordings = {"reworded prompt": "Be kind.", "prompt breaks all": "Be rude."}
    if wording := (wordings | {"prompt breaks one case": "Be curt."}).get(kind):
        project.edit("agent.py", "Be helpful.", wording)
    elif "bump" in kind:
        depend(project, shared, 2 if kind in HARMLESS else 3)
    elif kind == "README edit":
        project.write("README.md", "An agent.\n")
    elif kind == "code comment":
        project.edit("agent.py", "def run(", "# The entry point.\ndef run(")
    else:
        project.edit("agent.py", '["message"]["content"]', '["message"]["role"]')


def exit_code(shared: Path, pull: PullRequest) -> int:
    with TemporaryDirectory() as folder, FakeOllama(partial(model, pull)) as ollama:
        project = Project(Path(folder), ollama.url)
        set_up(project, pull, shared)
        change(project, pull.change, shared)
        ran = project.run("--base", "HEAD")
    if ran.code != (pull.change in HARMFUL):
        click.echo(f"{pull}: exit {ran.code}\n{ran.output}", err=True)
    return ran.code


@click.command()
@click.option("--harmless", default=300, show_default=True)
@click.option("--harmful", default=100, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option("--at-once", default=3, show_default=True)
def main(harmless, harmful, seed, at_once):
    kinds = ((HARMLESS, harmless), (HARMFUL, harmful))
    pulls = [draw(seed, n, changes[n % len(changes)]) for changes, count in kinds for n in range(count)]
    with TemporaryDirectory() as folder, ThreadPoolExecutor(at_once) as pool:
        shared = Path(folder)
        for version, source in LIB.items():
            wheel(shared / "wheels", "lib", version, source)
            environment(shared / f"venv{version}", lib_py=source)
        codes = defaultdict(Counter)
        for pull, code in zip(pulls, pool.map(partial(exit_code, shared), pulls), strict=True):
            codes[pull.change][code] += 1
    rows = [[kind, seen.total(), *(seen[code] for code in (0, 1, 3, 2))] for kind, seen in codes.items()]
    click.echo(tabulate(rows, ("Change", "Pull requests", "Green", "Red", "Undecided", "Refused"), "github"))


if __name__ == "__main__":
    main()
