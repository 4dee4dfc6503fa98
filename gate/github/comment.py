"""Keeps one comment for each gate name on the pull request."""

import hashlib
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from gate.errors import Outage
from gate.github.api import THROTTLE_SECONDS, Api, Refused, Unavailable
from gate.github.event import Context, Origin

ACTIONS_BOT = "github-actions[bot]"
BACKOFF_SECONDS = (0.5, 1, 2)
# Long enough to sit out one secondary rate limit, short enough not to hold up the job.
PATIENCE_SECONDS = THROTTLE_SECONDS + 15

# Only a last line counts: the report above it quotes the agent, which can write anything.
_MARKER = re.compile(r"^<!-- agent-regression-gate id=(\w+) head=(\w*) run=([0-9]{0,20}) -->\s*\Z", re.M)
_PERMISSION = (
    "Give the job `permissions: pull-requests: write`. "
    "A pull request from a fork gets a read-only token whatever the workflow asks for: "
    "post its result with `gate comment`."
)
_ADVICE = {401: "Check that GITHUB_TOKEN is valid and has not expired.", 403: _PERMISSION, 404: _PERMISSION}


class _Posted(NamedTuple):
    id: int
    author: str
    head_sha: str
    run_id: int


def post_comment(context: Context, name: str, body: str) -> str | None:
    """Create or update the comment. Returns None, or why it was not posted and what to do. Never raises."""
    try:
        return _exchange(context, lambda api: _post(api, context, name, body))
    except Outage as outage:
        return str(outage)


def post_for(origin: Origin, context: Context, name: str, body: str) -> str | None:
    """Post in another run's stead. Returns None, or why no comment is due. Raises Outage if it failed."""

    def post(api: Api) -> str | None:
        numbers = _pull_requests(api, context.repository, origin)
        if not numbers:
            return f"No comment was posted: no open pull request is at {origin.head_sha[:7]} any more."
        if len(numbers) > 1:
            return (
                "No comment was posted: several pull requests are open from this branch. Close all but one."
            )
        update = {"pull_request": numbers[0], "head_sha": origin.head_sha, "run_id": origin.id}
        return _post(api, context.model_copy(update=update), name, body)

    return _exchange(context, post)


def _exchange(context: Context, post: Callable[[Api], str | None]) -> str | None:
    if context.token is None:
        raise Outage("No comment was posted: GITHUB_TOKEN is not set. Set it to `${{ github.token }}`.")
    try:
        with Api(context.api_url, context.token) as api:
            return _patiently(api, post)
    except Refused as error:
        advice = _ADVICE.get(error.status, "Read report.md instead.")
        problem = f"{error}. {'Unlock the conversation.' if 'is locked' in str(error) else advice}"
    except Unavailable as error:
        problem = f"{error}. Run the job again later."
    except Exception as error:
        # A comment never changes the verdict. The error's own text could hold the token.
        problem = f"the exchange failed ({type(error).__name__}). Check GITHUB_API_URL and GITHUB_TOKEN."
    raise Outage(f"No comment was posted: {problem}")


def _patiently(api: Api, post: Callable[[Api], str | None]) -> str | None:
    # Each try lists the comments anew, so a write whose answer was lost is found and not repeated.
    deadline = time.monotonic() + PATIENCE_SECONDS
    for backoff in BACKOFF_SECONDS:
        try:
            return post(api)
        except Unavailable as error:
            wait = max(backoff, error.wait)
            if time.monotonic() + wait > deadline:
                raise
            time.sleep(wait)
    return post(api)


def _post(api: Api, context: Context, name: str, body: str) -> str | None:
    gate_id = hashlib.sha256(name.encode()).hexdigest()[:16]
    stamp = f"id={gate_id} head={context.head_sha or ''} run={context.run_id or ''}"
    payload = {"body": f"{body.rstrip()}\n\n<!-- agent-regression-gate {stamp} -->"}
    issues = f"/repos/{context.repository}/issues"
    thread = f"{issues}/{context.pull_request}/comments"

    ours = _own_comments(api, thread, gate_id)
    if not ours:
        api.call("POST", thread, payload)
        return None
    if newer := next((posted for posted in ours if _is_newer(api, context, posted)), None):
        what = "run" if newer.head_sha == context.head_sha else f"commit, {newer.head_sha[:7]}"
        return f"No comment was posted: the one there is about a newer {what}. This run's is in report.md."
    try:
        api.call("PATCH", f"{issues}/comments/{ours[0].id}", payload)
    except Refused as error:
        if error.status != 404:
            raise
        api.call("POST", thread, payload)  # Deleted since it was listed.
    # Two first runs can race and both create one; the spare would show a stale verdict for good.
    for spare in ours[1:]:
        with suppress(Refused, Unavailable):
            api.call("DELETE", f"{issues}/comments/{spare.id}")
    return None


def _own_comments(api: Api, thread: str, gate_id: str) -> list[_Posted]:
    marked = [
        _Posted(comment["id"], comment["user"]["login"], marker[2], int(marker[3] or 0))
        for comment in api.pages(thread)
        if comment.get("user") and (marker := _MARKER.search(comment.get("body") or ""))
        if marker[1] == gate_id
    ]
    if not marked:
        return []
    login = _login(api, {posted.author for posted in marked})
    return [posted for posted in marked if posted.author == login]


def _login(api: Api, authors: set[str]) -> str:
    """Whom the token writes as. REST tells a person; an app can only ask GraphQL."""
    with suppress(Refused, LookupError, TypeError):
        return str(api.call("GET", "/user").json()["login"])
    if any(author.endswith("[bot]") for author in authors - {ACTIONS_BOT}):
        with suppress(Refused, LookupError, TypeError):
            viewer = api.call("POST", "/graphql", {"query": "{viewer{login}}"}).json()["data"]["viewer"]
            return f"{viewer['login'].removesuffix('[bot]')}[bot]"
    return ACTIONS_BOT


def _is_newer(api: Api, context: Context, posted: _Posted) -> bool:
    if posted.head_sha and context.head_sha and posted.head_sha != context.head_sha:
        with suppress(Refused, LookupError, TypeError):
            pull = api.call("GET", f"/repos/{context.repository}/pulls/{context.pull_request}").json()
            if (tip := pull["head"]["sha"]) in (posted.head_sha, context.head_sha):
                return bool(tip == posted.head_sha)
    # Run ids rise with each push, and a rerun keeps its id.
    return context.run_id is not None and posted.run_id > context.run_id


def _pull_requests(api: Api, repository: str, origin: Origin) -> list[int]:
    """The open ones at this commit of this branch. Anyone can push the same commit to another fork."""
    if (fork := origin.fork) is None:
        return []
    branch = f"{fork.partition('/')[0]}:{origin.head_branch}"
    return [
        int(pull["number"])
        for pull in api.pages(f"/repos/{repository}/pulls", state="open", head=branch)
        if (head := pull["head"])["sha"] == origin.head_sha
        and head["ref"] == origin.head_branch
        and (head["repo"] or {}).get("full_name") == fork
    ]
