"""`gate init`: a config, a dataset and a workflow for the repository at hand."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from gate.agents.base import check_agent
from gate.dataset.config import CONFIG, load_settings, parse_settings
from gate.errors import BadInput
from gate.onboarding.survey import Found, find_agents
from gate.onboarding.workflow import PLACEHOLDER, own_action, workflow_text
from gate.store.git import ask_git

DEFAULT_MODEL = "qwen3:4b"
_HOSTED = re.compile(r"(openai[:/]|anthropic[:/]|gpt-(?!oss)|o\d|claude|gemini)")
_FIRST_CASE = {
    "id": "answers-a-greeting",
    "input": "Hello! What can you help me with?",
    "checks": [{"scorer": "regex", "pattern": r"\w"}],
}


def init(named: Found | None, model: str | None, action: str | None) -> Iterator[str]:
    """Writes the files that are missing, and says what it did."""
    configured = _configured()
    found = named or configured or next(iter(find_agents(Path.cwd())), None)
    model = model or (found and found.model) or None
    top = Path(ask_git(Path(), "rev-parse", "--show-toplevel") or ".").resolve()
    action = action or own_action() or PLACEHOLDER
    if not re.fullmatch(r"[\w./@-]+", action):
        raise BadInput(f"--action takes OWNER/REPOSITORY@REF, not {action!r}.")
    config = _config(found, model)
    check_agent(parse_settings(config, "--agent or --model", {}))
    dataset, workflow = Path("regression-dataset.jsonl"), top / ".github/workflows/gate.yml"
    files = {
        CONFIG: config,
        dataset: json.dumps(_FIRST_CASE) + "\n",
        workflow: workflow_text(top, found, action),
    }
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
    elif named and named != configured:
        yield f"{CONFIG} was not changed. To use this agent, set {named.key} there."
    if workflow not in kept and action == PLACEHOLDER:
        yield "In the workflow, replace OWNER with the account that hosts the action."
    if workflow in kept and CONFIG not in kept and Path.cwd().resolve() != top:
        yield "To gate this folder too, add a step to that workflow, with a working-directory and a name."
    if dataset not in kept:
        yield f"Put your own cases in {dataset} before you commit it: from then on it only grows."
    yield "Next: gate run"


def _configured() -> Found | None:
    settings = load_settings({})
    named = (Found(key, value, None) for key in ("agent", "agent_cmd") if (value := getattr(settings, key)))
    return next(named, None)


def _advice(found: Found | None, model: str | None) -> Iterator[str]:
    if found is None:
        yield (
            f"No agent was found, so {CONFIG} has a built-in one. For yours, delete {CONFIG} and the "
            "workflow, and run `gate init --agent module:function` or `gate init --agent-cmd COMMAND`."
        )
    else:
        yield f"The agent is {found.value}. If that is wrong, change {found.key} in {CONFIG}."
    if found and found.key == "agent_cmd":
        yield "It gets each input on stdin, and all that it prints to stdout is its answer."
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


def _toml(text: str | None) -> str:
    return json.dumps(text, ensure_ascii=False)
