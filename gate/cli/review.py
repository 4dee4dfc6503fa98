from pathlib import Path
from typing import Any

import click

from gate.cli._options import read_settings, scoring


@click.command("review")
@click.argument("sources", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--count", "most", type=click.IntRange(1), default=8, show_default=True, help="How many to show."
)
@click.option("--author", help="Whose labels these are. [default: git's user.name]")
@scoring
def command(
    sources: tuple[Path, ...], check: tuple[str, ...], most: int, author: str | None, **options: Any
) -> None:
    """Read a few runs, and give your own verdict on each.

    SOURCES are trace files or stored runs (default: the last run). You see the machine's verdict only after
    giving yours.
    """
    from gate.production.review import review

    review(sources, check, most, author, read_settings(options))
