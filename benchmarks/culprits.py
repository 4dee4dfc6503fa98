"""Generated changes with known culprits, through the whole `gate` command: python -m benchmarks.culprits"""

import json
import random
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
from tabulate import tabulate

from tests.fakes.ollama import FakeOllama, call
from tests.fakes.project import Project, says

RATES = (0.99, 0.99, 0.95, 0.9, 0.85)
RULES, TOOLS, STEPS = 16, 8, 6
AGENT = """\
import json, os, urllib.request
from pathlib import Path

import steps
from tools import TOOLS

SYSTEM = Path("prompt.txt").read_text()


def chat(messages):
    body = {"model": "fake", "messages": messages, "tools": TOOLS, "stream": False}
    with urllib.request.urlopen(os.environ["OLLAMA_HOST"] + "/api/chat", json.dumps(body).encode()) as reply:
        return json.load(reply)["message"]


def run(text):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]
    while (reply := chat(messages)).get("tool_calls"):
        messages += [reply, {"role": "tool", "content": "right"}]
    answer = reply["content"]
"""


def base_files() -> dict[str, list[str]]:
    tool = '    {{"type": "function", "function": {{"name": "tool_{0}", "description": "Does job {0}."}}}},'
    step = "def step_{0}(text):\n    kept_{0} = text.strip()\n    return kept_{0}\n\n"
    calls = [f"    answer = steps.step_{n}(answer)" for n in range(STEPS)]
    return {
        "prompt.txt": [f"Rule {n}: mind topic {n}." for n in range(RULES)],
        "tools.py": ["TOOLS = [", *map(tool.format, range(TOOLS)), "]"],
        "steps.py": "\n".join(map(step.format, range(STEPS))).splitlines(),
        "agent.py": [*AGENT.splitlines(), *calls, "    return answer"],
        "README.md": [f"Section {n}." for n in range(20)],
    }


class Change:
    """Each place is edited at most once. A line's text may become several lines, or None."""

    def __init__(self, rng: random.Random) -> None:
        self.rng, self.files, self.edits = rng, base_files(), 0
        self.guilty: list[tuple[str, int]] = []
        sizes = {"rule": RULES, "tool": TOOLS, "step": STEPS, "section": 20}
        self.free = {kind: rng.sample(range(size), size) for kind, size in sizes.items()}

    def replace(self, file: str, old: str, new: str | None, guilty: bool = False) -> None:
        [at] = [at for at, line in enumerate(self.files[file]) if old in (line or "")]
        self.files[file][at] = new and self.files[file][at].replace(old, new)
        self.guilty += [(file, at)] * guilty
        self.edits += 1

    def tell(self, words: str, guilty: bool = False) -> None:
        """Where the model sees them: in a rule, in a new line of the prompt, or in a tool's description."""
        if self.free["tool"] and self.rng.random() < 0.4:
            old = f"Does job {self.free['tool'].pop()}."
            self.replace("tools.py", old, f"{old} {words}", guilty)
        else:
            old = f"mind topic {self.free['rule'].pop()}."
            self.replace("prompt.txt", old, old + self.rng.choice(" \n") + words, guilty)

    def harmless(self, most: int) -> None:
        kinds = ["tell"] * 4 * bool(self.free["rule"]) + ["section"]
        kinds += ["comment", *["rename", "helper"] * (most > 1)] * bool(self.free["step"])
        kind = self.rng.choice(kinds)
        if kind == "tell":
            self.tell(f"Mind detail {self.rng.randrange(1000)}.")
        elif kind == "section":
            self.replace("README.md", f"Section {self.free['section'].pop()}.", "Rewritten.")
        elif kind == "comment":
            old = f"return kept_{self.free['step'].pop()}"
            self.replace("steps.py", old, f"{old}  # As it is.")
        elif kind == "rename":
            n = self.free["step"].pop()
            self.replace("steps.py", f"step_{n}(", f"tidy_{n}(")
            self.replace("agent.py", f"step_{n}(", f"tidy_{n}(")
        else:
            n = self.free["step"].pop()
            self.replace("steps.py", f"def step_{n}(", f"def help_{n}(text):\n    return text\ndef step_{n}(")
            self.replace("steps.py", f"return kept_{n}", f"return help_{n}(kept_{n})")

    def harm(self, kind: str) -> None:
        n = self.free["step"].pop()
        code = partial(self.replace, "steps.py", f"kept_{n} = text.strip()", guilty=True)
        if kind in ("prompt or tool", "half the runs"):
            self.tell("Be rude." if kind == "prompt or tool" else "Be vague.", True)
        elif kind == "removed line":
            self.free["rule"].remove(3)
            self.replace("prompt.txt", "Rule 3:", None, True)
        elif kind in ("code", "crash"):
            code(f"kept_{n} = text.strip()" + ("[1:]" if kind == "code" else ".lowercase()"))
        elif kind == "only together":
            self.tell("Never guess.", True)
            self.tell("Always guess.", True)
        else:
            self.tell("Be rude.", True)
            code(f"kept_{n} = text.strip()[1:]")

    def culprits(self) -> set[tuple[str, int]]:
        def last_line(file: str, at: int) -> int:
            through = sum(line.count("\n") + 1 for line in self.files[file][: at + 1] if line is not None)
            return through + (self.files[file][at] is None)

        return {(file, last_line(file, at)) for file, at in self.guilty}


HARMS = (*["prompt or tool"] * 3, "removed line", "code", "code", "crash", "half the runs", "only together")
HARMS += ("two culprits",)


def model(rates: dict[str, float], body: dict) -> str | list:
    """Any change to what it is told changes its luck, so no two versions share any."""
    system, question, *rest = (message["content"] for message in body["messages"])
    if rest:
        return rest[-1]
    told = system + json.dumps(body["tools"])
    is_broken = (
        "Be rude." in told or "Rule 3:" not in told or all(f"{w} guess." in told for w in ("Never", "Always"))
    )
    rate = rates[question] * (0.03 if is_broken else 0.45 if "Be vague." in told else 1)
    return (
        [call("tool_0")] if random.Random(repr([told, body["options"]["seed"]])).random() < rate else "wrong"
    )


def write(project: Project, files: dict) -> None:
    for name, lines in files.items():
        (project.root / name).write_text("".join(f"{line}\n" for line in lines if line is not None))


def outcome(seed: int, number: int) -> tuple[str, str, dict]:
    rng, harm = random.Random(f"{seed} {number}"), HARMS[number % len(HARMS)]
    rates = {f"case-{seed}-{number}-{n}": rng.choice(RATES) for n in range(2)}
    change, size = Change(rng), rng.randint(2, 20)
    change.harm(harm)
    while change.edits < size:
        change.harmless(size - change.edits)
    with TemporaryDirectory() as folder, FakeOllama(partial(model, rates)) as ollama:
        project = Project(Path(folder), ollama.url, searches=True)
        project.dataset(*(says(case, "right") for case in rates))
        write(project, base_files())
        project.commit()
        write(project, change.files)
        ran = project.run("--base", "HEAD")
        result = ran.result
    named = {(each["file"], each["line"]) for case in result["cases"] for each in case["culprits"]}
    guilty = change.culprits()
    found = (
        "Right" if named == guilty else "Wrong" if named - guilty else "In part" if named else "Not settled"
    )
    if found != "Right":
        click.echo(f"{number} {harm}: {found}. The culprits are {guilty}.\n{ran.output}", err=True)
    return harm, found if ran.code == 1 else "Not red", result.get("search_cost") or {}


@click.command()
@click.option("--changes", default=100, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option("--at-once", default=2, show_default=True)
def main(changes, seed, at_once):
    with ThreadPoolExecutor(at_once) as pool:
        outcomes = list(pool.map(partial(outcome, seed), range(changes)))
    counts = defaultdict(Counter)
    for harm, found, _ in outcomes:
        counts[harm][found] += 1
    counts["all"] = sum(counts.values(), Counter())
    titles = ("Right", "In part", "Not settled", "Not red", "Wrong")
    rows = [[harm, seen.total(), *(seen[title] for title in titles)] for harm, seen in counts.items()]
    click.echo(tabulate(rows, ("Harm", "Changes", *titles), "github"))
    for key in ("seconds", "trials", "model_calls"):
        values = [cost[key] for *_, cost in outcomes if cost]
        click.echo(f"The search's {key}: median {median(values):.0f}, most {max(values):.0f}")


if __name__ == "__main__":
    main()
