from typing import Any

import click

from gate.cli._options import (
    accept_cases,
    allow_weakening,
    dataset,
    given,
    hosted,
    judge_model,
    judge_url,
    labels,
    model_server,
    read_settings,
    setting,
)


@click.command("run")
@dataset
@setting("--agent", "MODULE:NAME", "A framework's agent, a function that takes the input, or langgraph.json.")
@setting("--agent-cmd", "CMD", "A shell command: input on stdin, answer on stdout.")
@setting("--agent-url", "URL", "A running service: plain JSON, or OpenAI-compatible if it ends in /v1.")
@setting("--proxy-port", "PORT", "Listen here, so that a service pointed at this port is traced.")
@setting("--conversation", "messages|text|state", "What the agent is given at each turn. [default: inferred]")
@setting("--python", "PATH", "The interpreter or virtual environment of the agent and of your scorers.")
@setting("--setup", "CMD", "Installs the agent's dependencies. Run for a base that has other ones.")
@setting("--read-only", "PATH", "Data that trials only read, and so share. Repeatable.", multiple=True)
@setting("--model", "NAME", "A model to make ready first. Repeatable.", multiple=True)
@model_server
@setting(
    "--varies", "REGEX", "Text in a request that is no change, such as an id. Repeatable.", multiple=True
)
@judge_model
@judge_url
@labels
@hosted
@setting("--openai-url", "URL", "Send the agent's OpenAI-style calls to this hosted API, not to Ollama.")
@setting("--runs", "N", "Replay every case at least N times. [default: 3]")
@setting("--timeout", "SECONDS", "The deadline of one trial. [default: 600]")
@setting("--jobs", "N", "How many trials run at once, for each server. [default: 4]")
@setting("--case", "ID", "Run only this case. Repeatable.", multiple=True)
@setting("--tag", "TAG", "Run only the cases with this tag. Repeatable.", multiple=True)
@click.option(
    "--trial", type=click.IntRange(1), metavar="N", help="Replay just this trial of --case, and show it."
)
@setting("--base", "REF", "Compare with this git revision. Automatic on a pull request.")
@setting("--baseline", "DIR", "Compare with the run stored in this folder.")
@accept_cases
@allow_weakening
@setting("--shard", "I/N", "Run the I-th of N parts, for `gate merge` to join.")
@setting("--time-budget", "SECONDS", "Stop after this long. What is still open is undecided.")
@setting("--min-pass-rate", "RATE", "The floor under every case. 1 makes one failed trial red.")
@setting("--error-budget", "RATE", "How often an unchanged agent may be turned red. [default: 0.01]")
@setting("--out", "DIR", "Where the reports go. [default: gate-report]")
@setting("--name", "NAME", "Tells this gate's comment from another's on the same pull request.")
def command(trial: int | None, **options: Any) -> None:
    """Replay the dataset against the agent, and decide.

    Each option can also be a variable (--agent-cmd is GATE_AGENT_CMD) or a key of gate.toml (agent_cmd).
    """
    if trial:
        import asyncio

        from gate.report.terminal import one_trial
        from gate.run.single import replay_one

        replayed = asyncio.run(replay_one(read_settings(options), trial))
        click.echo(one_trial(replayed))
        click.get_current_context().exit({"pass": 0, "fail": 1, "unscored": 3}[replayed.outcome])
    from gate.run.publish import settings_or_published_failure
    from gate.run.run import run

    click.get_current_context().exit(run(settings_or_published_failure(given(options))).exit_code)
