"""Puts a result where people will see it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from gate.errors import GateError
from gate.github.comment import post_comment
from gate.github.event import Context
from gate.pipeline.console import say, secrets
from gate.records.results import Result
from gate.records.settings import Settings
from gate.report.markdown import markdown
from gate.report.terminal import terminal
from gate.store import runs


@contextmanager
def published_failures(settings: Callable[[], Settings], context: Context | None) -> Iterator[None]:
    """Whatever stops the gate, an earlier run's green must not stand, on disk or on the pull request."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        failure, known = GateError.of(error), settings()
        result = Result(verdict="undecided", error=str(failure), name=known.name)
        publish(result, known.out, None if known.shard else context)
        raise failure from error


def publish(result: Result, out: Path, context: Context | None) -> None:
    if context:
        result = result.model_copy(update={"commit": context.head_sha, "run_url": context.run_url})
    result = secrets().masked(result)
    body = markdown(result)
    try:
        runs.write(out, result, {"report.md": body})
    except OSError:
        # If the disk is what stopped the gate, the pull request still has to hear of it.
        if not result.error or result.cases:
            raise
    if result.cases or result.shard:
        click.echo(terminal(result))
    if result.error and result.cases:
        say(result.error)
    # `gate merge` speaks for the shards.
    if (
        context
        and context.pull_request
        and not result.shard
        and (trouble := post_comment(context, result.name, body))
    ):
        say(trouble)
