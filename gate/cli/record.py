from pathlib import Path
from typing import Any

import click

from gate.capture.log import DEFAULT_LOG
from gate.cli._options import hosted, read_settings, setting


@click.command("record", no_args_is_help=True, context_settings={"allow_interspersed_args": False})
@click.option(
    "--traces",
    type=click.Path(dir_okay=False, path_type=Path),
    default=DEFAULT_LOG,
    show_default=True,
    help="The log to append to.",
)
@click.option("--history", is_flag=True, help="Also keep whole conversations, in a folder beside the log.")
@setting("--model", "SPEC", "A model to get ready on Ollama.", multiple=True)
@setting("--ollama-url", "URL", "Use this server instead of starting one.")
@hosted
@setting("--openai-url", "URL", "A hosted OpenAI-compatible API to forward to.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="[default: 11500, or any free one for a COMMAND]",
)
@click.option(
    "--abandon-after",
    type=click.FloatRange(0.1),
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="How long a turn may wait for its tools.",
)
@click.argument("program", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
@click.pass_context
def command(
    context: click.Context,
    /,
    program: tuple[str, ...],
    traces: Path,
    history: bool,
    host: str,
    port: int | None,
    abandon_after: float,
    **options: Any,
) -> None:
    """Record an agent in any language, through a proxy.

    It appends one trace for each user turn. With a COMMAND, it runs that pointed at the proxy, and exits
    with its code.
    """
    from gate.production.record.command import record

    context.exit(record(program, traces, history, (host, port), abandon_after, read_settings(options)))
