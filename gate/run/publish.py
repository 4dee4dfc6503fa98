"""Puts a result where people will see it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError

from gate.console import say, secrets
from gate.dataset.config import load_settings
from gate.dataset.settings import Settings
from gate.errors import BadInput, GateError
from gate.github.comment import post_comment
from gate.github.event import Context, read_context
from gate.github.secrets import missing_secrets
from gate.report.annotations import annotations
from gate.report.html import html
from gate.report.junit import junit
from gate.report.markdown import markdown
from gate.report.terminal import terminal
from gate.store import runs
from gate.verdict.results import Result

_SEARCHING = "The gate is now looking for the line that caused this, and will update this report."


def settings_or_published_failure(flags: Mapping[str, Any], inputs: Sequence[Path] = ()) -> Settings:
    """A mistake in them is published too, as far as the flags tell where. `inputs` are never written to."""
    try:
        return load_settings(flags)
    except BadInput:
        usable = {}
        for key in flags.keys() & {"out", "name", "shard", "baseline"}:
            with suppress(ValidationError):
                usable[key] = getattr(Settings.model_validate({key: flags[key]}), key)
        to = Settings.model_construct(**usable)
        if to.out.resolve() in map(Path.resolve, inputs):
            raise
        with published_failures(to, read_context(os.environ)):
            runs.set_aside(to.out, to.baseline)
            runs.clear(to.out)
            raise


@contextmanager
def published_failures(to: Settings, context: Context | None) -> Iterator[None]:
    """Whatever stops the gate, an earlier run's green must not stand, on disk or on the pull request."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        failure = GateError.of(error)
        about = {"name": to.name, "dataset": str(to.dataset), "refused": isinstance(failure, BadInput)}
        result = Result.model_validate({"verdict": "undecided", "error": str(failure), **about})
        publish(result, to.out, None if to.shard else context)
        raise failure from error


def publish_early(verdict: Result, out: Path, context: Context | None) -> None:
    """While the search for a cause goes on. The log and the job's summary can only be written once."""
    verdict = verdict.model_copy(update={"notes": [_SEARCHING, *verdict.notes]})
    verdict, body, _ = _write(verdict, out, context)
    # The final comment tries again, and says what went wrong.
    _comment(verdict, body, context)


def publish(result: Result, out: Path, context: Context | None) -> None:
    result, body, commands = _write(result, out, context)
    if result.cases or result.shard:
        click.echo(terminal(result))
    if result.error and result.cases:
        say(result.error)
    _tell_the_job(body, commands)
    if trouble := _comment(result, body, context):
        say(trouble)


def _write(result: Result, out: Path, context: Context | None) -> tuple[Result, str, str]:
    """Gives the result as it may be shown, its comment and its annotations."""
    if context:
        result = result.model_copy(update={"commit": context.head_sha, "run_url": context.run_url})
        if advice := missing_secrets(context, result, os.environ):
            result = result.model_copy(update={"notes": [advice, *result.notes]})
    result = secrets().masked(result)
    body = markdown(result, context.run_url if context else None)
    # `gate merge` speaks for the shards.
    commands = "" if result.shard else annotations(result, _from_top(result.dataset))
    reports: dict[str, Iterable[str]] = {
        "report.md": [body],
        # A run without cases may have stopped before it cleared an earlier run's trials away.
        "report.html": html(result, runs.trial_lines(out) if result.cases else []),
        "junit.xml": [junit(result)],
        "annotations.txt": [commands],
    }
    try:
        runs.write(out, result, reports)
    except OSError:
        # If the disk is what stopped the gate, the pull request still has to hear of it.
        if not result.error or result.cases:
            raise
    return result, body, commands


def _comment(result: Result, body: str, context: Context | None) -> str | None:
    is_due = context and context.pull_request and not result.shard
    return post_comment(context, result.name, body) if context and is_due else None


def _tell_the_job(body: str, commands: str) -> None:
    """Our action withholds the variable, and does this itself."""
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        click.echo(commands, nl=False)
        try:
            with Path(summary).open("a", encoding="utf-8") as file:
                file.write(f"\n{body}")
        except OSError as error:
            say(f"No job summary was written: {GateError.of(error)}")


def _from_top(dataset: str | None) -> str | None:
    """The dataset's path as GitHub knows it. In a container, GITHUB_WORKSPACE names the host's folder."""
    if dataset is None:
        return None
    here, path = Path.cwd(), Path(dataset).resolve()
    # Without git, actions/checkout unpacks an archive into the workspace.
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or here).resolve()
    top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), workspace)
    return path.relative_to(top).as_posix() if path.is_relative_to(top) else None
