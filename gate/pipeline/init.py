"""`gate init`: a config, a dataset and a workflow for the repository at hand."""

import json
import re
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

from gate.errors import BadInput
from gate.store.config import CONFIG, parse_settings
from gate.store.git import ask_git
from gate.store.survey import Found, find_agents

DEFAULT_MODEL = "qwen3:4b"
PLACEHOLDER = "OWNER/agent-regression-gate@main"
_HOSTED = re.compile(r"(openai[:/]|anthropic[:/]|gpt-(?!oss)|o\d|claude|gemini)")
_FIRST_CASE = {
    "id": "answers-a-greeting",
    "input": "Hello! What can you help me with?",
    "checks": [{"scorer": "regex", "pattern": r"\w"}],
}
_WORKFLOW = """\
name: Agent regression gate
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:
  # Runs here fill the caches that pull requests read.
  push:
    branches: [{branch}]
permissions:
  contents: read
  pull-requests: write
# A new commit ends the run of the one before it, whose replies are kept.
concurrency:
  group: gate-${{{{ github.event.pull_request.number || github.sha }}}}
  cancel-in-progress: true
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: {action}
"""


def init(named: Found | None, model: str | None, action: str | None) -> Iterator[str]:
    """Writes the files that are missing, and says what it did."""
    found = named or next(iter(find_agents(Path.cwd())), None)
    model = model or (found and found.model) or None
    top = Path(ask_git(Path(), "rev-parse", "--show-toplevel") or ".").resolve()
    action = action or _own_action() or PLACEHOLDER
    if not re.fullmatch(r"[\w./@-]+", action):
        raise BadInput(f"--action takes OWNER/REPOSITORY@REF, not {action!r}.")
    config = _config(found, model)
    parse_settings(config, "--agent or --model", {})
    dataset, workflow = Path("regression-dataset.jsonl"), top / ".github/workflows/gate.yml"
    files = {CONFIG: config, dataset: json.dumps(_FIRST_CASE) + "\n", workflow: _workflow(top, found, action)}
    kept = {path for path in files if path.exists()}
    for path, text in files.items():
        shown = path.relative_to(top) if path.is_absolute() else path
        if path in kept:
            yield f"Kept   {shown}"
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        yield f"Wrote  {shown}"
    yield ""
    if CONFIG not in kept:
        yield from _advice(found, model)
    elif named:
        yield f"{CONFIG} was not changed. To use this agent, set {named.key} there."
    if workflow not in kept and action == PLACEHOLDER:
        yield "In the workflow, replace OWNER with the account that hosts the action."
    if workflow in kept and CONFIG not in kept and Path.cwd().resolve() != top:
        yield "To gate this folder too, add a step to that workflow, with a working-directory and a name."
    if dataset not in kept:
        yield f"Put your own cases in {dataset} before you commit it: from then on it only grows."
    yield "Next: gate run"


def _advice(found: Found | None, model: str | None) -> Iterator[str]:
    if found is None:
        yield f"No agent was found, so {CONFIG} has a built-in one. For yours, set agent or agent_cmd."
    else:
        yield f"The agent is {found.value}. If that is wrong, change {found.key} in {CONFIG}."
    if found and not model:
        yield f"Add the model that it asks for to {CONFIG}, such as: model = {_toml(DEFAULT_MODEL)}"
    elif model and _HOSTED.match(model):
        yield f"It seems to use the hosted {model}. Set openai_url in {CONFIG}, or give it an Ollama model."
    if found and found.fixed_address:
        yield "It seems to have a fixed address for Ollama. Have it read OLLAMA_HOST or OPENAI_BASE_URL."
    if found and found.variables:
        names = ", ".join(found.variables)
        yield f"It reads {names}. In the workflow, set each under env, and name it in pass-env."


def _config(found: Found | None, model: str | None) -> str:
    if found is None:
        return (
            f'[builtin]\nmodel = {_toml(model or DEFAULT_MODEL)}\nsystem = "You are a helpful assistant."\n'
        )
    local = model and not _HOSTED.match(model)
    return f"{found.key} = {_toml(found.value)}\n" + (f"model = {_toml(model)}\n" if local else "")


def _workflow(top: Path, found: Found | None, action: str) -> str:
    remote = ask_git(Path(), "symbolic-ref", "--short", "refs/remotes/origin/HEAD").partition("/")[2]
    branches = ask_git(Path(), "branch", "--format=%(refname:short)").split()
    branch = remote or ("master" if "master" in branches and "main" not in branches else "main")
    inputs = {}
    if Path.cwd().resolve() != top:
        inputs["working-directory"] = Path.cwd().resolve().relative_to(top).as_posix()
    if found and found.key == "agent_cmd":
        inputs["runtime"] = "runner"
    if found and (setup := next((command for name, command in _SETUPS if Path(name).exists()), None)):
        inputs["setup"] = setup
    lines = ["        with:\n", *(f"          {key}: {json.dumps(value)}\n" for key, value in inputs.items())]
    return _WORKFLOW.format(branch=json.dumps(branch), action=action) + "".join(lines if inputs else [])


_SETUPS = (
    ("requirements.txt", "pip install -r requirements.txt"),
    ("pyproject.toml", "pip install -e ."),
    ("package-lock.json", "npm ci"),
)


def _own_action() -> str | None:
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


def _toml(text: str | None) -> str:
    return json.dumps(text, ensure_ascii=False)
