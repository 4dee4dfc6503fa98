from typing import Any

import click

from gate.cli._options import (
    accept_cases,
    agent,
    allow_weakening,
    dataset,
    given,
    history_dir,
    judge_model,
    judge_url,
    labels,
    read_settings,
    selection,
    setting,
    user_model,
)


@click.command("run")
@dataset
@agent
@judge_model
@judge_url
@user_model
@labels
@setting("--runs", "N", "Replay every case at least N times. [default: 3]")
@selection
@click.option("--failed", is_flag=True, help="Run only the cases that failed, or were undecided, last time.")
@click.option(
    "--trial", type=click.IntRange(1), metavar="N", help="Replay just this trial of --case, and show it."
)
@setting("--base", "REF", "Compare with this git revision. Automatic on a pull request.")
@setting("--baseline", "DIR", "Compare with the run stored in this folder.")
@accept_cases
@allow_weakening
@setting("--shard", "I/N", "Run the I-th of N parts, for `gate merge` to join.")
@setting("--time-budget", "SECONDS", "Stop after this long. What is still open is undecided.")
@setting(
    "--search-time",
    "SECONDS",
    "How long to look for the line that broke a case. 0 is off. [default: half the run, at least 60]",
)
@setting("--min-pass-rate", "RATE", "The floor under every case. 1 makes one failed trial red.")
@setting("--error-budget", "RATE", "How often an unchanged agent may be turned red. [default: 0.01]")
@setting("--out", "DIR", "Where the reports go. [default: gate-report]")
@history_dir
@setting("--name", "NAME", "Tells this gate's comment from another's on the same pull request.")
def command(trial: int | None, failed: bool, **options: Any) -> None:
    """Replay the dataset against the agent, and decide.

    Each option can also be a variable (--agent-cmd is GATE_AGENT_CMD) or a key of gate.toml (agent_cmd).
    """
    if failed:
        from gate.run.failed import failed_last_time

        if not (ids := failed_last_time(read_settings(options))):
            click.echo("None of the selected cases failed last time, so there is nothing to run.")
            return
        options |= {"case": ids, "tag": []}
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
