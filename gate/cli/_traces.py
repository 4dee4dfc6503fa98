"""Options of the commands that read traces."""

from pathlib import Path

import click

from gate.cli._options import Command, judge_model, judge_url, labels, model_server, setting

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


def scoring(command: Command) -> Command:
    options = [
        click.option(
            "--check", metavar="JSON|FILE", multiple=True, help="A check for every trace. Repeatable."
        ),
        setting("--dataset", "FILE", "Hold a trace to the case whose id or input it has."),
        setting("--python", "PATH", "The interpreter or virtual environment of your scorers."),
        labels,
        judge_model,
        judge_url,
        model_server,
    ]
    for option in reversed(options):
        command = option(command)
    return command
