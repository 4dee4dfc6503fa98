"""Puts a result where people will see it."""

from pathlib import Path

import click

from gate.github.comment import post_comment
from gate.github.event import Context
from gate.pipeline.console import say
from gate.records.results import Result
from gate.report.markdown import markdown
from gate.report.terminal import terminal
from gate.store import runs


def publish(result: Result, out: Path, context: Context | None) -> None:
    body = markdown(result)
    runs.write(out, result, {"report.md": body})
    if result.cases:
        click.echo(terminal(result))
        if result.error:
            say(result.error)
    if context and context.pull_request and (trouble := post_comment(context, result.name, body)):
        say(trouble)
