from typing import Any

import click

from gate.cli._options import (
    agent,
    dataset,
    judge_model,
    judge_url,
    labels,
    read_settings,
    selection,
    setting,
    user_model,
)


@click.command("compare", no_args_is_help=True)
@click.argument("models", nargs=-1, required=True, metavar="MODEL MODEL...")
@click.option("--replace", metavar="NAME", help="Swap only this one of the agent's models. [default: all]")
@dataset
@agent
@judge_model
@judge_url
@user_model
@labels
@setting("--runs", "N", "Replay every case at least N times on each model. [default: 3]")
@selection
@setting("--out", "DIR", "The reports go into its folder compare. [default: gate-report]")
def command(models: tuple[str, ...], replace: str | None, **options: Any) -> None:
    """Replay the dataset on each model, and say whether they differ.

    The agent needs no edit. A MODEL is one for Ollama, written as for --model, or a hosted one, such as
    gpt-4o-mini or openai:NAME.
    """
    import asyncio

    from gate.console import say
    from gate.report.comparison import terminal
    from gate.run.compare import Compare

    if len(models) < 2:
        raise click.UsageError("Name at least two models.")
    compare = Compare(read_settings(options), models, replace)
    click.echo(terminal(asyncio.run(compare.run())))
    say(f"The reports are in {compare.out}.")
