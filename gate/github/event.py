"""What the job's variables and event file say about the run."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from gate.errors import BadInput
from gate.store.records import Record

# Commits end up in git arguments and in the comment's marker, so nothing but hex gets in.
Sha = Annotated[str, Field(pattern=r"^[0-9a-fA-F]+$")]


class Context(Record):
    repository: str
    api_url: str = "https://api.github.com"
    server_url: str = "https://github.com"
    # In a merge queue, or on the default branch.
    merged: bool = False
    pull_request: int | None = None
    head_sha: Sha | None = None
    base_sha: Sha | None = None
    labels: tuple[str, ...] = ()
    run_url: str | None = None
    run_id: int | None = None
    token: str | None = Field(default=None, repr=False, exclude=True)

    @property
    def has_base(self) -> bool:
        return bool(self.base_sha and (self.pull_request or self.merged))


class _Ref(BaseModel):
    sha: str | None = None


class _Label(BaseModel):
    name: str


class _PullRequest(BaseModel):
    number: int | None = None
    head: _Ref = _Ref()
    base: _Ref = _Ref()
    labels: list[_Label] = []


class _MergeGroup(BaseModel):
    head_sha: str | None = None
    base_sha: str | None = None


class _Repository(BaseModel):
    default_branch: str | None = None


class _Event(BaseModel):
    number: int | None = None
    pull_request: _PullRequest = _PullRequest()
    merge_group: _MergeGroup = _MergeGroup()
    before: str | None = None
    repository: _Repository = _Repository()


def read_context(env: Mapping[str, str]) -> Context | None:
    """Describe the GitHub Actions run, or return None when this is not one."""
    # Codespaces set GITHUB_REPOSITORY too, but describe no event.
    if not env.get("GITHUB_REPOSITORY") or not (env.get("GITHUB_EVENT_PATH") or env.get("GITHUB_REF")):
        return None
    if env.get("GITHUB_EVENT_NAME") == "pull_request_target":
        raise BadInput(
            "On `pull_request_target` the checkout is the default branch, so any change would pass; "
            "checking the change out would run it with your secrets. Trigger the gate on `pull_request`, "
            "and comment on forks with `gate comment`."
        )
    path = env.get("GITHUB_EVENT_PATH")
    try:
        context = _context(env, _Event.model_validate_json(Path(path).read_bytes()) if path else _Event())
        return context if env.get("GITHUB_RUN_ATTEMPT", "1") == "1" else _with_todays_labels(context)
    except OSError as error:
        problem = f"{path}: {error.strerror}"
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'])) or path}: {first['msg']}"
    raise BadInput(
        f"Cannot read the GitHub event ({problem}). Point GITHUB_EVENT_PATH at the event's JSON file, "
        "or unset GITHUB_REPOSITORY to run without GitHub."
    )


def _with_todays_labels(context: Context) -> Context:
    """A re-run is given the first attempt's event, and a label may have come or gone since."""
    from gate.github.api import Api, Refused, Unavailable

    if context.pull_request and context.token:
        # Whoever can re-run can also label, so falling back on the event grants nothing new.
        with suppress(Refused, Unavailable, ValueError), Api(context.api_url, context.token) as api:
            answer = api.call("GET", f"/repos/{context.repository}/pulls/{context.pull_request}")
            labels = _PullRequest.model_validate_json(answer.content).labels
            return context.model_copy(update={"labels": tuple(label.name for label in labels)})
    return context


def _context(env: Mapping[str, str], event: _Event) -> Context:
    pull, group = event.pull_request, event.merge_group
    repository, run_id = env["GITHUB_REPOSITORY"], env.get("GITHUB_RUN_ID")
    server = env.get("GITHUB_SERVER_URL") or "https://github.com"
    ref = re.fullmatch(r"refs/pull/([0-9]+)/(?:merge|head)", env.get("GITHUB_REF", ""))
    # The push that creates a branch gives zeros as the commit before it.
    before = event.before if event.before and event.before.strip("0") else None
    on_default = env.get("GITHUB_REF") == f"refs/heads/{event.repository.default_branch}"
    fields = {
        "server_url": server,
        "merged": bool(group.base_sha) or (env.get("GITHUB_EVENT_NAME") == "push" and on_default),
        "repository": repository,
        "api_url": env.get("GITHUB_API_URL", "").rstrip("/"),
        "pull_request": pull.number or event.number or (ref and ref[1]),
        # On a pull request GITHUB_SHA is a test merge, which nobody can find in the list of commits.
        "head_sha": pull.head.sha or group.head_sha or env.get("GITHUB_SHA"),
        "base_sha": pull.base.sha or group.base_sha or before,
        "labels": [label.name for label in pull.labels],
        "run_url": run_id and f"{server}/{repository}/actions/runs/{run_id}",
        "run_id": run_id,
        "token": env.get("GITHUB_TOKEN", "").strip(),
    }
    return Context.model_validate({key: value for key, value in fields.items() if value})
