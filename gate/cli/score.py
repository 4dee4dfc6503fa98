from pathlib import Path
from typing import Any

import click

from gate.cli._options import dataset, given, setting


@click.command("score")
@click.argument("run_dir", type=click.Path(path_type=Path))
@dataset
@setting("--case", "ID", "Score only this case. Repeatable.", multiple=True)
@setting("--tag", "TAG", "Score only the cases with this tag. Repeatable.", multiple=True)
@setting("--min-pass-rate", "RATE", "The floor under every case. 1 makes one failed trial red.")
@setting("--python", "PATH", "The interpreter or virtual environment of your scorers.")
def command(run_dir: Path, **options: Any) -> None:
    """Score a stored run again, with today's checks.

    RUN_DIR is the --out folder of `gate run`. No agent or model runs, and nothing is written.
    """
    from gate.pipeline.rescore import describe, rescore

    rescored = rescore(run_dir, given(options))
    click.echo(describe(rescored))
    click.get_current_context().exit(rescored.result.exit_code)
