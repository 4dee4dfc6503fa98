from pathlib import Path
from typing import Any

import click

from gate.cli._options import max_steps, read_settings, scoring, sources


@click.command("triage", no_args_is_help=True)
@sources
@max_steps
@scoring
@click.option("--json", "as_json", is_flag=True, help="Print the clusters as JSON.")
def command(
    sources: tuple[Path, ...], check: tuple[str, ...], max_steps: int, as_json: bool, **options: Any
) -> None:
    """Flag bad traces, and group them by cause.

    SOURCES are trace files or stored runs. It flags errors, failed checks, tool errors, repeated calls, too
    many steps and negative feedback.
    """
    from gate.production.page import triaged
    from gate.production.triage import clustered

    found, _ = clustered(sources, check, max_steps, read_settings(options))
    click.echo(found.model_dump_json() if as_json else triaged(found))
