from pathlib import Path
from typing import Any

import click

from gate.cli._options import agent, dataset, read_settings, scrubbing, setting


@click.command("add", no_args_is_help=True)
@click.argument("inputs", nargs=-1, metavar="[INPUT]...")
@click.option(
    "--from",
    "file",
    type=click.Path(allow_dash=True, path_type=Path),
    help="Read inputs from here, one a line.",
)
@click.option("--yes", "-y", is_flag=True, help="Accept every draft without asking.")
@click.option("--real-tools", is_flag=True, help="Run a tool marked @fake for real where it has no fake.")
@setting("--runs", "N", "How often each input is run. [default: 5]")
@scrubbing
@dataset
@agent
def command(inputs: tuple[str, ...], file: Path | None, yes: bool, real_tools: bool, **options: Any) -> None:
    """Run inputs, and draft a case from what the runs of each share.

    The checks hold the agent to its calls and their arguments, the facts in its answer and a budget. Its
    tools' results become fakes. You accept, edit or drop each draft. Exits 3 if an input gave no draft.
    """
    from gate.errors import BadInput
    from gate.onboarding.add import add
    from gate.production.scrub import Scrubbing
    from gate.store.files import read_text

    piped = file == Path("-")
    if piped and not yes:
        raise BadInput("With inputs on stdin, nobody can be asked about the drafts. Add --yes.")
    text = read_text(Path("/dev/stdin") if piped else file) if file else ""
    lines = [*inputs, *text.replace("\r", "\n").split("\n")]
    scrub = Scrubbing(options.pop("scrub"), options.pop("redact"), options.pop("keep"))
    if not add(lines, read_settings(options), scrub, real_tools, yes):
        click.get_current_context().exit(3)
