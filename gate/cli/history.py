from typing import Any

import click

from gate.cli._options import dataset, history_dir, read_settings, setting


@click.command("history")
@click.argument("id", required=False, metavar="[CASE]")
@click.option(
    "--last",
    type=click.IntRange(1),
    default=50,
    show_default=True,
    help="How many runs to list, or to count flakiness over.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the records themselves, one run a line.")
@dataset
@history_dir
@setting("--name", "NAME", "The gate's name, if the repository has several.")
def command(id: str | None, last: int, as_json: bool, **options: Any) -> None:
    """Show how each case has done over the commits that lead up to this one.

    With CASE, list that case's runs.
    """
    import os

    from gate.console import say
    from gate.dataset.file import load_dataset
    from gate.errors import BadInput
    from gate.github.event import read_context
    from gate.report.history import one_case, overview
    from gate.run.history import HistoryFolder
    from gate.text import count, suggest

    settings = read_settings(options)
    history, elsewhere = HistoryFolder(settings, read_context(os.environ)).read()
    if elsewhere:
        say(f"Left out: {count(elsewhere, 'run')} of commits that are not in this branch.")
    if id and not history.of_case(id, 1):
        known = sorted({case for run in history.runs for case in run.cases})
        raise BadInput(f"No run of this branch has the case {id!r}{suggest(id, known)}.")
    if not history.runs:
        say("This branch has no runs yet. Each `gate run` adds one.")
    elif as_json:
        for run in history.of_case(id, last) if id else history.runs[-last:]:
            click.echo(run.model_dump_json())
    elif id:
        click.echo(one_case(history, id, last))
    else:
        in_force = (
            load_dataset(settings.dataset).cases() if settings.dataset.exists() else history.runs[-1].cases
        )
        click.echo(overview(history, list(in_force), last))
