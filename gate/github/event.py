"""What the job's variables and event file say about the run, or about the one that it follows."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from gate.errors import BadInput
from gate.store.records import Record

# Commits end up in git arguments and in the comment's marker, so nothing but hex gets in.
Sha = Annotated[str, Field(pattern=r"^[0-9a-fA-F]+$")]


def _at(*paths: str) -> AliasChoices:
    return AliasChoices(*(AliasPath(*path.split(".")) for path in paths))


class Context(Record):
    repository: str
    api_url: str = "https://api.github.com"
    server_url: str = "https://github.com"
    # In a merge queue, or on the default branch.
    merged: bool = False
    on_default_branch: bool = False
    pull_request: int | None = None
    head_sha: Sha | None = None
    base_sha: Sha | None = None
    labels: tuple[str, ...] = ()
    # Where GitHub withholds the repository's secrets: whose change this is.
    without_secrets: Literal["fork", "dependabot"] | None = None
    run_url: str | None = None
    run_id: int | None = None
    token: str | None = Field(default=None, repr=False, exclude=True)

    @property
    def has_base(self) -> bool:
        return bool(self.base_sha and (self.pull_request or self.merged))


class _Label(BaseModel):
    name: str


class _Event(BaseModel):
    number: int | None = Field(None, validation_alias=_at("pull_request.number", "number"))
    head_sha: str | None = Field(None, validation_alias=_at("pull_request.head.sha", "merge_group.head_sha"))
    base_sha: str | None = Field(None, validation_alias=_at("pull_request.base.sha"))
    queued_on: str | None = Field(None, validation_alias=_at("merge_group.base_sha"))
    labels: list[_Label] = Field([], validation_alias=_at("pull_request.labels"))
    source: str | None = Field(None, validation_alias=_at("pull_request.head.repo.full_name"))
    sender: str | None = Field(None, validation_alias=_at("sender.login"))
    before: str | None = None
    default_branch: str | None = Field(None, validation_alias=_at("repository.default_branch"))


class Origin(BaseModel):
    """The run that a `workflow_run` job follows, as GitHub describes it. Its artifact has no say here."""

    id: int
    event: str
    conclusion: str | None = None
    head_sha: Sha
    # None once the fork is deleted.
    head_branch: str | None = None
    fork: str | None = Field(None, validation_alias=_at("head_repository.full_name"))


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
        failures = (Refused, Unavailable, ValueError, LookupError, TypeError)
        with suppress(*failures), Api(context.api_url, context.token) as api:
            answer = api.call("GET", f"/repos/{context.repository}/pulls/{context.pull_request}")
            labels = answer.json()["labels"]
            return context.model_copy(update={"labels": tuple(label["name"] for label in labels)})
    return context


def _context(env: Mapping[str, str], event: _Event) -> Context:
    repository, run_id = env["GITHUB_REPOSITORY"], env.get("GITHUB_RUN_ID")
    server = env.get("GITHUB_SERVER_URL") or "https://github.com"
    ref = re.fullmatch(r"refs/pull/([0-9]+)/(?:merge|head)", env.get("GITHUB_REF", ""))
    # The push that creates a branch gives zeros as the commit before it.
    before = event.before if event.before and event.before.strip("0") else None
    on_default = env.get("GITHUB_REF") == f"refs/heads/{event.default_branch}"
    fields = {
        "server_url": server,
        "merged": bool(event.queued_on) or (env.get("GITHUB_EVENT_NAME") == "push" and on_default),
        "on_default_branch": on_default,
        "repository": repository,
        "api_url": env.get("GITHUB_API_URL", "").rstrip("/"),
        "pull_request": event.number or (ref and ref[1]),
        # On a pull request GITHUB_SHA is a test merge, which nobody can find in the list of commits.
        "head_sha": event.head_sha or env.get("GITHUB_SHA"),
        "base_sha": event.base_sha or event.queued_on or before,
        "labels": [label.name for label in event.labels],
        "run_url": run_id and f"{server}/{repository}/actions/runs/{run_id}",
        "run_id": run_id,
        "without_secrets": _without_secrets(event, repository),
        "token": env.get("GITHUB_TOKEN", "").strip(),
    }
    return Context.model_validate({key: value for key, value in fields.items() if value})


def _without_secrets(event: _Event, repository: str) -> str | None:
    if event.source and event.source.lower() != repository.lower():
        return "fork"
    return "dependabot" if event.sender == "dependabot[bot]" else None


def read_origin(env: Mapping[str, str]) -> Origin:
    try:
        return Origin.model_validate(json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())["workflow_run"])
    except (KeyError, OSError, TypeError, ValueError):
        raise BadInput(
            "GITHUB_EVENT_PATH describes no workflow run. Run `gate comment` in a job triggered by "
            "`workflow_run`; on `pull_request`, `gate run` posts the comment itself."
        ) from None
