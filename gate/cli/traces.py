import signal
from pathlib import Path

import click

from gate.cli._options import sources


@click.command("traces", no_args_is_help=True)
@sources
def command(sources: tuple[Path, ...]) -> None:
    """Print traces of any format as JSON, one a line.

    SOURCES are files, folders, or - for standard input: the gate's own traces and trials, OpenTelemetry
    exports, or logs of chat messages.
    """
    from gate.trace.files import trace_lines

    # Ends quietly in `gate traces FILE | head`.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for line in trace_lines(sources):
        click.echo(line.encode())
