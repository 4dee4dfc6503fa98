from pathlib import Path

import click


@click.command("comment", no_args_is_help=True)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--name", envvar="GATE_NAME", default="gate", show_default=True, help="The gate's name.")
def command(folder: Path, name: str) -> None:
    """Post the result of a fork's run, from a `workflow_run` job.

    FOLDER is the downloaded artifact, and is not trusted. The exit code tells of the comment, not of the
    verdict: 0 if it was posted or none is due, 2 if the artifact is unusable, 3 if GitHub refused.
    """
    from gate.run.comment import comment

    comment(folder, name)
