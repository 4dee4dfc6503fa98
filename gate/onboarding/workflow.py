"""The GitHub workflow that `gate init` writes."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

from gate.onboarding.survey import Found, pinned_python
from gate.store.git import ask_git

PLACEHOLDER = "OWNER/agent-regression-gate@main"
_IMAGE_PYTHON = 11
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


def workflow_text(top: Path, found: Found | None, action: str) -> str:
    remote = ask_git(Path(), "symbolic-ref", "--short", "refs/remotes/origin/HEAD").partition("/")[2]
    branches = ask_git(Path(), "branch", "--format=%(refname:short)").split()
    branch = remote or ("master" if "master" in branches and "main" not in branches else "main")
    inputs = {}
    if Path.cwd().resolve() != top:
        inputs["working-directory"] = Path.cwd().resolve().relative_to(top).as_posix()
    # The image has no Node, and one Python.
    minor = pinned_python(Path()) if found else None
    python = _PYTHON.format(minor=minor) if minor and minor > _IMAGE_PYTHON else ""
    if python or (found and found.key == "agent_cmd"):
        inputs["runtime"] = "runner"
    if found and (setup := _setup(found)):
        inputs["setup"] = setup
    lines = ["        with:\n", *(f"          {key}: {json.dumps(value)}\n" for key, value in inputs.items())]
    template = Path(__file__).with_suffix(".yml.in").read_text()
    text = template.format(branch=json.dumps(branch), python=python, action=action)
    return text + "".join(lines if inputs else [])


def _setup(found: Found) -> str | None:
    node = found.key == "agent_cmd" and re.search(r"\b(node|npm|npx|pnpm|tsx)\b", found.value)
    setups = _NODE_SETUPS if node else _PYTHON_SETUPS
    return next((command for name, command in setups.items() if Path(name).exists()), None)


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
