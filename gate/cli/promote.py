from dataclasses import fields
from typing import Any

import click

from gate.cli._options import max_steps, read_settings, scoring, scrubbing, sources


@click.command("promote", no_args_is_help=True)
@sources
@click.option(
    "--cluster", type=click.IntRange(1), metavar="N", help="Take the shortest trace of this cluster."
)
@click.option("--trace", metavar="ID", help="Take this trace.")
@click.option(
    "--expect-call", metavar="TOOL", multiple=True, help="The agent should have called this. Repeatable."
)
@click.option(
    "--expect-text", metavar="TEXT", multiple=True, help="The answer should have said this. Repeatable."
)
@click.option(
    "--expect", metavar="JSON|FILE", multiple=True, help="Any other check for the case. Repeatable."
)
@click.option("--id", help="The case's id. [default: from its input]")
@click.option("--good", is_flag=True, help="The trace is right: keep what it did.")
@scrubbing
@click.option("--yes", "-y", is_flag=True, help="Append without asking.")
@max_steps
@scoring
def command(**options: Any) -> None:
    """Turn a trace into a permanent case.

    SOURCES are trace files or stored runs. It drafts the input, the tools' results as fakes, and checks
    that fail on a bad trace or hold the agent to a good one. It shows you the draft, with personal data
    replaced, before it appends it.
    """
    from gate.production.promote import Promotion, promote
    from gate.production.scrub import Scrubbing

    options["scrubbing"] = Scrubbing(options.pop("scrub"), options.pop("redact"), options.pop("keep"))
    order = Promotion(**{field.name: options.pop(field.name) for field in fields(Promotion)})
    promote(order, read_settings(options))
