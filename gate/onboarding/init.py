"""`gate init`: a config, a dataset and a workflow for the repository at hand."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gate.agents.base import check_agent
from gate.dataset.config import CONFIG, load_settings, parse_settings
from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.onboarding.choice import Choice, choose, reason
from gate.onboarding.probe import GREETING, Tried
from gate.onboarding.survey import Found, Survey
from gate.onboarding.workflow import PLACEHOLDER, own_action, workflow_text
from gate.proxy.providers import PROVIDERS, maker_of
from gate.store.git import ask_git

# The plain qwen3:4b thinks before every reply, and cannot be told not to.
DEFAULT_MODEL = "qwen3:4b-instruct"
WRAPPER = Path("gate_agent.py")
_FIRST_CASE = {
    "id": "answers-a-greeting",
    "input": GREETING,
    "checks": [{"scorer": "regex", "pattern": r"\w"}],
}
_ADD = 'To write your own cases: gate add "A question for the agent" "Another one"'


@dataclass(frozen=True)
class Wishes:
    agent: Found | None
    model: str | None
    hosted: tuple[str, ...]
    action: str | None
    # Asks the user a question to answer with yes or no.
    agrees: Callable[[str], bool]


@dataclass(frozen=True)
class _Models:
    # The agent's own, where it is Ollama's.
    local: str | None
    hosted: str | None
    providers: list[str]
    allowed: bool
    direct: str | None = None


@dataclass(frozen=True)
class _Setup:
    settings: Settings
    files: dict[Path, str]
    providers: list[str]
    advice: list[str]
    # Where the agent takes an object, and so no greeting.
    input_keys: tuple[str, ...] = ()


def init(wishes: Wishes) -> Iterator[str]:
    """Writes the files that are missing, and says what it did."""
    top = Path(ask_git(Path(), "rev-parse", "--show-toplevel") or ".").resolve()
    action = wishes.action or own_action() or PLACEHOLDER
    if not re.fullmatch(r"[\w./@-]+", action):
        raise BadInput(f"--action takes OWNER/REPOSITORY@REF, not {action!r}.")
    if wishes.agent:
        check_agent(parse_settings("", "--agent", {wishes.agent.key: wishes.agent.value}))
    survey = Survey(Path.cwd())
    setup = _existing(wishes) if CONFIG.exists() else _new(survey, wishes)
    settings, workflow = setup.settings, top / ".github/workflows/gate.yml"
    has_code = settings.agent or settings.agent_cmd
    keys = [key for name in setup.providers if name in PROVIDERS for key in _variables_of(name)]
    secrets = [*keys, *(survey.variables() if has_code else [])]
    first_case = {} if setup.input_keys else {settings.dataset: json.dumps(_FIRST_CASE) + "\n"}
    files = setup.files | first_case | {workflow: workflow_text(top, settings, secrets, action)}
    kept = {path for path in files if path.exists()}
    for path, text in files.items():
        if path not in kept:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        yield f"{'Kept ' if path in kept else 'Wrote'}  {path.relative_to(top) if path == workflow else path}"
    yield from ["", *setup.advice]
    if workflow not in kept and secrets:
        yield f"The workflow takes {', '.join(secrets)} from the repository's secrets."
    if workflow not in kept and has_code and "setup:" not in files[workflow]:
        yield "No dependency file was found. If the agent needs packages, give the workflow a setup command."
    if workflow not in kept and action == PLACEHOLDER:
        yield "In the workflow, replace OWNER with the account that hosts the action."
    if workflow in kept and CONFIG not in kept and Path.cwd().resolve() != top:
        yield "To gate this folder too, add a step to that workflow, with a working-directory and a name."
    if setup.input_keys:
        yield f"Its input is an object. Next: gate add '{json.dumps(dict.fromkeys(setup.input_keys, '...'))}'"
    else:
        yield from [_ADD] * (settings.dataset not in kept) + ["Next: gate run"]


def _existing(wishes: Wishes) -> _Setup:
    settings, named = load_settings({}), wishes.agent
    advice = [f"{CONFIG} was not changed. To use this agent, set {named.key} there."] if named else []
    return _Setup(settings, {CONFIG: ""}, [each.partition("=")[0] for each in settings.hosted], advice)


def _new(survey: Survey, wishes: Wishes) -> _Setup:
    choice = choose(survey, wishes.agent)
    needs_wrapper = choice.found is None and bool(choice.others or survey.calls_models)
    found = Found("agent", f"{WRAPPER.stem}:run") if needs_wrapper else choice.found
    models = _models(choice, survey, wishes)
    files = {CONFIG: _config(found, models)}
    files |= {WRAPPER: Path(__file__).with_name("wrapper.py.in").read_text()} if needs_wrapper else {}
    advice = [*_about_the_agent(choice, needs_wrapper), *(_about_models(models) if found else ())]
    settings = parse_settings(files[CONFIG], "--agent or --model", {})
    return _Setup(settings, files, models.providers, advice, choice.tried.keys if choice.tried else ())


def _variables_of(name: str) -> list[str]:
    provider = PROVIDERS[name]
    return [provider.keys[0], *([] if provider.url else list(provider.addresses)[:1])]


def _models(choice: Choice, survey: Survey, wishes: Wishes) -> _Models:
    tried = choice.tried or Tried("not tried")
    guess = choice.found and choice.found.model and re.sub(r"^(openai|anthropic)[:/]", "", choice.found.model)
    model = tried.model or guess or None
    if "amazonaws.com" in (tried.provider or ""):
        # Its requests are signed, and cannot pass the proxy.
        return _Models(None, None, [], False, direct="Amazon Bedrock")
    provider = tried.provider or (maker_of(model or "") if tried.trouble else None)
    # Its first call does not show the others, as of a guardrail or of an embedding.
    providers = list(wishes.hosted) or ([provider] if provider else [])
    providers = providers or (survey.providers() if tried.trouble and not (model or wishes.model) else [])
    question = f"The agent calls {', '.join(providers)}, which costs money. May the gate let it?"
    allowed = bool(wishes.hosted or (providers and not wishes.model and wishes.agrees(question)))
    local = wishes.model or (None if provider else model)
    if provider and model and wishes.model and "=" not in wishes.model and provider != "gemini":
        local = f"{model}={wishes.model}"
        providers = list(wishes.hosted)
    return _Models(local, model if provider else None, providers, allowed)


def _config(found: Found | None, models: _Models) -> str:
    if found is None:
        model = _toml(models.local or DEFAULT_MODEL)
        hosted = f"hosted = {_toml(models.providers)}\n\n" if models.allowed else ""
        return f'{hosted}[builtin]\nmodel = {model}\nsystem = "You are a helpful assistant."\n'
    lines = [f"{found.key} = {_toml(found.value)}"]
    lines += [f"model = {_toml(models.local)}"] if models.local else []
    lines += (
        [f"{'' if models.allowed else '# '}hosted = {_toml(models.providers)}"] if models.providers else []
    )
    return "".join(f"{line}\n" for line in lines)


def _about_the_agent(choice: Choice, needs_wrapper: bool) -> Iterator[str]:
    found, tried = choice.found, choice.tried
    listed = "".join(f"\n  {each}" for each in choice.others)
    if needs_wrapper:
        yield (
            f"No agent was found that runs as it is, so fill in {WRAPPER}."
            + " These did not:" * bool(listed)
            + listed
        )
    elif not (found and tried):
        yield (
            f"No agent was found, so {CONFIG} has a built-in one. For yours, delete {CONFIG} and the "
            "workflow, and run `gate init --agent module:name` or `gate init --agent-cmd COMMAND`."
        )
    else:
        if tried.trouble and not tried.answered:
            yield f"The agent seems to be {found.value}, but it does not run yet: {reason(tried)}"
        else:
            did = (
                "It answered without a model."
                if tried.answered
                else f"It asked for {tried.model or 'a model'}."
            )
            yield f"The agent is {found.value}. {did}"
        if listed:
            yield f"For one of these instead, delete the new files and run `gate init --agent NAME`:{listed}"
        if found.key == "agent_cmd":
            yield "It gets each input on stdin, and all that it prints to stdout is its answer."
        if found.fixed_address:
            yield "It seems to have a fixed address for Ollama. Have it read OLLAMA_HOST or OPENAI_BASE_URL."


def _about_models(models: _Models) -> Iterator[str]:
    if models.direct:
        yield f"It calls {models.direct} itself, so every trial costs money and needs your credentials."
    elif models.providers and not models.allowed:
        yield f"It calls {', '.join(models.providers)}. To allow that, uncomment hosted in {CONFIG}."
        if models.hosted and models.providers != ["gemini"]:
            yield f"To use Ollama instead, add: model = {_toml(f'{models.hosted}={DEFAULT_MODEL}')}"
    elif not (models.local or models.providers):
        yield f"If its model is Ollama's, add it to {CONFIG}, such as: model = {_toml(DEFAULT_MODEL)}"


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
