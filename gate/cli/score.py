from pathlib import Path
from typing import Any

import click

from gate.cli._options import read_settings, scoring, setting, sources
from gate.errors import BadInput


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
    from gate.production.scan import is_run
    from gate.production.score import score_log
    from gate.report.rescored import rescored
    from gate.run.rescore import rescore

    if not any(map(is_run, sources)):
        click.get_current_context().exit(score_log(sources, check, as_json, read_settings(options)))
    if len(sources) > 1 or check or as_json:
        raise BadInput(
            "A stored run is scored alone, by the dataset. For --check or --json, name its trials.jsonl."
        )
    result, rows = rescore(sources[0], read_settings(options))
    click.echo(rescored(result, rows))
    click.get_current_context().exit(result.exit_code)
