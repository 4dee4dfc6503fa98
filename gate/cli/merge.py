from pathlib import Path
from typing import Any

import click

from gate.cli._options import given, history_dir, setting


@click.command("merge", no_args_is_help=True)
@click.argument("folders", nargs=-1, required=True, type=click.Path(path_type=Path))
@setting("--out", "DIR", "Where the reports go. [default: gate-report]")
@setting("--name", "NAME", "The gate's name, for the comment if no shard finished.")
@history_dir
def command(folders: tuple[Path, ...], **options: Any) -> None:
    """Join the shards of a run into one verdict and one comment.

    FOLDERS are the shards' --out folders, or folders that hold them. A missing shard is undecided.
    """
    from gate.run.merge import merge
    from gate.run.publish import settings_or_published_failure

    click.get_current_context().exit(
        merge(folders, settings_or_published_failure(given(options), folders)).exit_code
    )
