"""The GitHub workflow that `gate init` writes."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

from gate.dataset.settings import Settings
from gate.envfiles import folders_above
from gate.onboarding.survey import pinned_python
from gate.store.git import ask_git

PLACEHOLDER = "OWNER/agent-regression-gate@main"
_IMAGE_PYTHON = 11
_MINUTES = 60
# By the file that calls for each. A lock file comes first: it has the versions that production runs.
_PYTHON_SETUPS = {
    "uv.lock": "pip install uv && uv export --frozen --no-dev | uv pip install -r -",
    "poetry.lock": "pip install poetry && poetry install --only main --no-root",
    "requirements.txt": "pip install -r requirements.txt",
    "pyproject.toml": "pip install -e .",
}
_NODE_SETUPS = {
    "package-lock.json": "npm ci",
    "pnpm-lock.yaml": "npx --yes pnpm install --frozen-lockfile",
    "package.json": "npm install",
}
_PYTHON = """\
      - uses: actions/setup-python@v6
        with:
          python-version: "3.{minor}"
"""


def workflow_text(top: Path, agent: Settings, secrets: Sequence[str], action: str) -> str:
    remote = ask_git(Path(), "symbolic-ref", "--short", "refs/remotes/origin/HEAD").partition("/")[2]
    branches = ask_git(Path(), "branch", "--format=%(refname:short)").split()
    branch = remote or ("master" if "master" in branches and "main" not in branches else "main")
    inputs = {}
    if Path.cwd().resolve() != top:
        inputs["working-directory"] = Path.cwd().resolve().relative_to(top).as_posix()
    has_code = agent.agent or agent.agent_cmd
    folders = [
        each for each in folders_above(agent.agent_folder) if has_code and each.resolve().is_relative_to(top)
    ]
    # The image has no Node, and one Python.
    minor = next(filter(None, map(pinned_python, folders)), None)
    python = _PYTHON.format(minor=minor) if minor and minor > _IMAGE_PYTHON else ""
    if python or agent.agent_cmd:
        inputs["runtime"] = "runner"
    if setup := _setup(agent, folders):
        inputs["setup"] = setup
    # The gate stops first, so that it can still report.
    inputs["time-budget"] = str(60 * (_MINUTES - 10))
    if secrets:
        inputs["pass-env"] = " ".join(secrets)
    lines = ["with:", *(f"  {key}: {json.dumps(value)}" for key, value in inputs.items())]
    lines += ["env:"] * bool(secrets) + [f"  {name}: ${{{{ secrets.{name} }}}}" for name in secrets]
    template = Path(__file__).with_suffix(".yml.in").read_text()
    text = template.format(branch=json.dumps(branch), python=python, action=action, minutes=_MINUTES)
    return text + "".join(f"        {line}\n" for line in lines)


def _setup(agent: Settings, folders: list[Path]) -> str | None:
    """From the dependency file that is nearest to the agent."""
    node = re.search(r"\b(node|npm|npx|pnpm|tsx)\b", agent.agent_cmd or "")
    setups = _NODE_SETUPS if node else _PYTHON_SETUPS
    for file in (folder / name for folder in folders for name in setups):
        if file.is_file() and (command := _command(file, setups[file.name])):
            place = os.path.relpath(file.parent)
            return command if place == "." else f"cd {shlex.quote(place)} && {command}"
    return None


def _command(file: Path, usual: str) -> str | None:
    if file.name != "pyproject.toml":
        return usual
    text = file.read_bytes()
    if b"[tool.poetry" in text and b"[project]" not in text:
        return _PYTHON_SETUPS["poetry.lock"]
    # It may hold nothing but the settings of tools.
    return usual if b"[project]" in text or file.with_name("setup.py").exists() else None


def own_action() -> str | None:
    """The GitHub repository that this copy of the gate was installed from, which also holds the action."""
    origin = json.loads(distribution("agent-regression-gate").read_text("direct_url.json") or "{}")
    url, commit = origin.get("url", ""), origin.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:"):
        clone = unquote(urlsplit(url).path)
        url, commit = (
            ask_git(Path(clone), "remote", "get-url", "origin"),
            ask_git(Path(clone), "rev-parse", "@{upstream}"),
        )
    hosted = re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", url)
    return f"{hosted[1]}@{commit or 'main'}" if hosted else None
