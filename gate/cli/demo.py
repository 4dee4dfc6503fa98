from contextlib import chdir
from pathlib import Path

import click

from gate.cli import run
from gate.onboarding.demo import DEFAULT_FOLDER, base_option, copy_demo, keep_as_base, next_step


@click.command("demo", context_settings={"ignore_unknown_options": True})
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=DEFAULT_FOLDER,
    show_default=True,
    help="Where the demo's files go. Files that are already there are kept.",
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[RUN OPTIONS]")
@click.pass_context
def command(context: click.Context, folder: Path, arguments: tuple[str, ...]) -> None:
    """Gate a small bookstore agent on a real model.

    The first run downloads 3.4 GB. Later runs are compared with the last green one. Other options
    go to `gate run`, which runs in the demo's folder.
    """
    copy_demo(folder)
    with chdir(folder):
        code = run.command.main(
            [*base_option(arguments), *arguments], prog_name="gate run", standalone_mode=False
        )
        if code == 0:
            keep_as_base(arguments)
    if code in (0, 1):
        click.echo(next_step(folder, code == 0, arguments), err=True)
    context.exit(code)
