from pathlib import Path
from typing import Any

import click

from gate.cli._options import dataset, read_settings


@click.command("import", no_args_is_help=True)
@click.argument(
    "sources",
    metavar="FILE...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
)
@click.option(
    "--from",
    "format",
    type=click.Choice(["promptfoo", "adk", "deepeval", "csv", "scenarios"]),
    help="The format. [default: told from the content]",
)
@click.option(
    "--input",
    "inputs",
    metavar="NAME",
    multiple=True,
    help="The column or promptfoo var that the agent is given. Several make an object.",
)
@click.option("--expected", metavar="NAME", help="The column of a plain CSV with the right answer.")
@click.option(
    "--match",
    type=click.Choice(["contains", "equals", "judge"]),
    default="contains",
    help="How an answer is held to that column. [default: contains]",
)
@click.option("--dry-run", is_flag=True, help="Print the lines, and append nothing.")
@dataset
def command(sources: tuple[Path, ...], dry_run: bool, dataset: str | None, **choices: Any) -> None:
    """Convert promptfoo, ADK, DeepEval or CSV tests to cases.

    It lists whatever it could not carry over, and exits with 2 if no test could be converted.
    """
    from gate.dataset.importing.command import import_files
    from gate.dataset.importing.conversion import Choices

    import_files(sources, Choices(**choices), dry_run, read_settings({"dataset": dataset}).dataset)
