"""`gate comment`: posts the result of a run that was not allowed to."""

import os
from pathlib import Path

from gate.console import say
from gate.errors import BadInput
from gate.github.comment import post_for
from gate.github.event import Origin, read_context, read_origin
from gate.report.markdown import markdown
from gate.scoring.stored import read_uploaded
from gate.text import quote
from gate.verdict.results import Result


def comment(folder: Path, name: str) -> None:
    origin, context = read_origin(os.environ), read_context(os.environ)
    if context is None:
        raise BadInput("GITHUB_REPOSITORY is not set. Set it to the repository of the pull request.")
    if origin.event != "pull_request":
        say("No comment was posted: that run was not for a pull request.")
        return

    def post(result: Result) -> None:
        url = f"{context.server_url}/{context.repository}/actions/runs/{origin.id}"
        # Not masked: the fork never had this job's secrets, and a mask would confirm a guess at one.
        body = markdown(result.model_copy(update={"commit": origin.head_sha}), url)
        say(post_for(origin, context, name, body) or "The comment is posted.")

    try:
        result = _vetted(read_uploaded(folder), origin, name)
    except BadInput:
        # An earlier commit's green must not stand.
        post(Result(verdict="undecided", name=name, error="The run left no usable result. See its log."))
        raise
    post(result)


def _vetted(result: Result, origin: Origin, name: str) -> Result:
    if result.name != name:
        raise BadInput(f"This is the result of the gate {quote(result.name)}. If that is yours, give --name.")
    if result.shard:
        raise BadInput("This is the result of one shard. Give the folder that `gate merge` wrote.")
    if result.verdict == "pass" and origin.conclusion != "success":
        note = "The workflow run that uploaded this result did not succeed. See its log."
        return result.model_copy(update={"notes": [note, *result.notes]})
    return result
