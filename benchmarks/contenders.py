"""The gate, a bare loop and the peers, each set up to run the demo's agent on the same cases."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
PYTHON_PEERS = {"signaltest": "0.7.0", "pydantic-evals": "2.85.0", "inspect-ai": "0.3.299"}
PROMPTFOO = "promptfoo@0.126.0"
PEERS = [*PYTHON_PEERS, "promptfoo"]
STARTS = {"signaltest": "signaltest", "inspect-ai": "inspect"}


@dataclass(frozen=True)
class Timed:
    seconds: float
    # Of the largest process.
    megabytes: float
    output: str
    code: int


def install(folder):
    """Each tool in an environment of its own. Needs uv, and micromamba for promptfoo's Node."""

    def environment(name, *packages):
        if not (folder / name).exists():
            subprocess.run(["uv", "venv", "-q", "-p", sys.executable, folder / name], check=True)
        pip = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", folder / name]
        subprocess.run([*pip, *packages], check=True)

    environment("gate", "--reinstall-package", "agent-regression-gate", ROOT)
    for name, version in PYTHON_PEERS.items():
        environment(name, f"{name}=={version}", "ollama")
    if not (folder / "promptfoo/node_modules/.bin/promptfoo").exists():
        node = ["micromamba", "create", "-qy", "-p", folder / "node", "-c", "conda-forge", "nodejs>=22.22"]
        subprocess.run(node, check=True)
        npm = ["npm", "install", "--silent", "--prefix", folder / "promptfoo", PROMPTFOO]
        subprocess.run(npm, check=True, env={**os.environ, "PATH": f"{folder}/node/bin:{os.environ['PATH']}"})


def lay_out(work, cases):
    """`cases` are (input, text that the answer must contain)."""
    shutil.copytree(ROOT / "benchmarks/peers", work, dirs_exist_ok=True)
    for name in ("agent.py", "tools.py", "gate.toml"):
        shutil.copy(ROOT / "gate/demo" / name, work)
    rows = [
        {"id": f"case-{n}", "input": text, "expected": expected} for n, (text, expected) in enumerate(cases)
    ]
    (work / "cases.json").write_text(json.dumps(rows))
    lines, tests = [], []
    for row in rows:
        checks = [
            {"scorer": "contains", "value": row["expected"]},
            {"scorer": "contains", "none": ["sorry"]},
            {"scorer": "regex", "pattern": r"\w"},
        ]
        lines.append(json.dumps({"id": row["id"], "input": row["input"], "checks": checks}) + "\n")
        asserts = {"icontains": row["expected"], "not-icontains": "sorry", "regex": r"\w"}
        tests.append(
            {"vars": {"q": row["input"]}, "assert": [{"type": t, "value": v} for t, v in asserts.items()]}
        )
    (work / "regression-dataset.jsonl").write_text("".join(lines))
    config = {"prompts": ["{{q}}"], "providers": ["file://promptfoo_provider.py"], "tests": tests}
    (work / "promptfooconfig.json").write_text(json.dumps(config))


class Contenders:
    def __init__(self, folder):
        self._folder = folder

    def gate(self, work, *args, **env):
        return self.timed([self._folder / "gate/bin/gate", *args], work, env)

    def peer(self, name, work, url, runs, **env):
        """With each tool's default concurrency. Gives the timing, and how many runs passed."""
        env = {"OLLAMA_HOST": url, "RUNS": str(runs), **env}
        if name == "promptfoo":
            command = [self._promptfoo(), "eval", "--no-cache", "--no-table", "--repeat", runs]
            timed = self.timed(command, work, {**env, **self._promptfoo_env(work)})
            return timed, int(re.search(r"([\d,]+) passed", timed.output)[1].replace(",", ""))
        python = self._folder / ("gate" if name == "loop" else name) / "bin/python"
        timed = self.timed([python, f"with_{name.replace('-', '_')}.py"], work, env)
        if not (found := re.search(r"^passed (\d+)", timed.output, re.MULTILINE)):
            raise RuntimeError(timed.output)
        return timed, int(found[1])

    def start(self, name, work):
        """`--help`, or the import where there is no command."""
        if name == "promptfoo":
            return self.timed([self._promptfoo(), "--help"], work, self._promptfoo_env(work))
        programs = self._folder / name / "bin"
        if name in STARTS:
            return self.timed([programs / STARTS[name], "--help"], work, {})
        return self.timed([programs / "python", "-c", f"import {name.replace('-', '_')}"], work, {})

    def megabytes(self, name):
        """What is installed, with bytecode, and without the interpreter."""
        files = (
            path for path in (self._folder / name).rglob("*") if path.is_file() and not path.is_symlink()
        )
        return sum(path.stat().st_size for path in files) / 1e6

    def timed(self, command, work, env):
        with tempfile.TemporaryFile() as output:
            started = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, command)), cwd=work, env={**os.environ, **env}, stdout=output, stderr=output
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            return Timed(
                seconds, usage.ru_maxrss / 1024, output.read().decode(errors="replace"), process.returncode
            )

    def _promptfoo(self):
        return self._folder / "promptfoo/node_modules/.bin/promptfoo"

    def _promptfoo_env(self, work):
        return {
            "PATH": f"{self._folder}/node/bin:{os.environ['PATH']}",
            "PROMPTFOO_PYTHON": str(self._folder / "gate/bin/python"),
            "PROMPTFOO_CONFIG_DIR": str(work / ".promptfoo"),
            "PROMPTFOO_DISABLE_TELEMETRY": "1",
            "PROMPTFOO_DISABLE_UPDATE": "1",
            "NO_COLOR": "1",
        }
