"""The options that several commands share."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from gate.dataset.settings import Settings

Command = TypeVar("Command", bound=Callable[..., Any])
sources = click.argument(
    "sources", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True, path_type=Path)
)
max_steps = click.option(
    "--max-steps",
    type=click.IntRange(1),
    default=20,
    show_default=True,
    help="Flag a turn with more model and tool calls.",
)


def setting(flag: str, metavar: str | None, help: str, **more: Any) -> Callable[[Command], Command]:
    """A flag with its GATE_* variable. Values are checked by `Settings`, as those of gate.toml are."""
    variable = "GATE_" + flag.removeprefix("--").replace("-", "_").upper()
    kind = {"metavar": metavar} if metavar else {"is_flag": True, "default": None}
    return click.option(flag, envvar=variable, help=help, **kind, **more)


def given(values: dict[str, Any]) -> dict[str, Any]:
    """Those that were set, so that gate.toml can supply the rest."""
    return {key: value for key, value in values.items() if value not in (None, ())}


def read_settings(values: dict[str, Any]) -> "Settings":
    """Once for each command, here, and then handed down."""
    from gate.dataset.config import load_settings

    return load_settings(given(values))


dataset = setting("--dataset", "FILE", "The cases. [default: regression-dataset.jsonl]")
allow_weakening = setting(
    "--allow-weakening", None, "Let deletions, waivers and looser policy count at once."
)
accept_cases = setting("--accept-cases", None, "Let supersessions, retirements and waivers count at once.")
hosted = setting(
    "--hosted",
    "PROVIDER",
    "Let the agent call openai, anthropic, azure, gemini or the API at this address. Repeatable.",
    multiple=True,
)
labels = setting("--labels", "FILE", "People's verdicts. [default: regression-labels.jsonl]")
judge_model = setting("--judge-model", "NAME", "The model behind judge checks.")
user_model = setting("--user-model", "NAME", "The model that plays a user who has a goal.")
history_dir = setting("--history-dir", "DIR", "Where the record of each run is kept.")
judge_url = setting(
    "--judge-url", "URL", "An OpenAI-compatible API for the judge. Its key is GATE_JUDGE_KEY."
)


def _together(*options: Any) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


selection = _together(
    setting("--case", "ID", "Run only this case. Repeatable.", multiple=True),
    setting("--tag", "TAG", "Run only the cases with this tag. Repeatable.", multiple=True),
)

# Where model calls go, and where their replies are kept.
model_server = _together(
    setting(
        "--ollama-url",
        "URL",
        "Use this server instead of starting one. Several share the load.",
        multiple=True,
    ),
    setting("--cache-dir", "DIR", "Where model replies are kept."),
    setting("--cache-size", "MB", "Past this, the replies used least recently go. [default: 500]"),
    setting("--no-cache", None, "Neither read nor write the reply cache."),
    setting("--cache-hosted", None, "Also cache hosted models that can change behind their names."),
)


scoring = _together(
    click.option("--check", metavar="JSON|FILE", multiple=True, help="A check for every trace. Repeatable."),
    setting("--dataset", "FILE", "Hold a trace to the case whose id or input it has."),
    setting("--python", "PATH", "The interpreter or virtual environment of your scorers."),
    labels,
    judge_model,
    judge_url,
    model_server,
)

# Which agent to run, and how.
agent = _together(
    setting(
        "--agent", "MODULE:NAME", "A framework's agent, a function that takes the input, or langgraph.json."
    ),
    setting("--agent-cmd", "CMD", "A shell command: input on stdin, answer on stdout."),
    setting("--agent-url", "URL", "A running service: plain JSON, or OpenAI-compatible if it ends in /v1."),
    setting("--proxy-port", "PORT", "Listen here, so that a service pointed at this port is traced."),
    setting(
        "--conversation", "messages|text|state", "What the agent is given at each turn. [default: inferred]"
    ),
    setting("--python", "PATH", "The interpreter or virtual environment of the agent and of your scorers."),
    setting("--setup", "CMD", "Installs the agent's dependencies. Run for a base that has other ones."),
    setting("--read-only", "PATH", "Data that trials only read, and so share. Repeatable.", multiple=True),
    setting("--model", "NAME", "A model to make ready first. Repeatable.", multiple=True),
    model_server,
    setting(
        "--varies", "REGEX", "Text in a request that is no change, such as an id. Repeatable.", multiple=True
    ),
    hosted,
    setting("--openai-url", "URL", "Send the agent's OpenAI-style calls to this hosted API, not to Ollama."),
    setting("--timeout", "SECONDS", "The deadline of one trial. [default: 600]"),
    setting("--jobs", "N", "How many trials run at once, for each server. [default: 4]"),
)

scrubbing = _together(
    click.option(
        "--scrub/--no-scrub", default=True, help="Replace personal data and secrets. [default: scrub]"
    ),
    click.option("--redact", metavar="TEXT", multiple=True, help="Replace this too. Repeatable."),
    click.option("--keep", metavar="TEXT", multiple=True, help="Do not replace this. Repeatable."),
)
