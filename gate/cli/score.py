from pathlib import Path
from typing import Any

import click

from gate.cli._options import given, setting
from gate.cli._traces import scoring, sources


@click.command("score", no_args_is_help=True)
@sources
@scoring
@setting("--case", "ID", "For a stored run: score only this case. Repeatable.", multiple=True)
@setting("--tag", "TAG", "For a stored run: score only the cases with this tag. Repeatable.", multiple=True)
@setting("--min-pass-rate", "RATE", "For a stored run: the floor under every case.")
@click.option(
    "--json", "as_json", is_flag=True, help="For a trace log: print each trace's scores as a line of JSON."
)
def command(sources: tuple[Path, ...], check: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Run checks over a trace log, or score a stored run again.

    SOURCES are trace files, which exit 1 if any trace fails, or the --out folder of one run, which is decided
    as `gate run` would decide it today. No agent runs, and nothing is written.
    """
    from gate.pipeline.score import score

    click.get_current_context().exit(score(sources, check, as_json, given(options)))
