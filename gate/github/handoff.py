"""The run that a `workflow_run` job follows, as GitHub describes it. Its artifact has no say here."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from gate.errors import BadInput
from gate.github.api import Api
from gate.github.event import Sha


class _Repository(BaseModel):
    full_name: str


class Origin(BaseModel):
    id: int
    event: str
    conclusion: str | None = None
    head_sha: Sha
    # None once the fork is deleted.
    head_branch: str | None = None
    head_repository: _Repository | None = None


class _Event(BaseModel):
    workflow_run: Origin


def read_origin(env: Mapping[str, str]) -> Origin:
    try:
        return _Event.model_validate_json(Path(env["GITHUB_EVENT_PATH"]).read_bytes()).workflow_run
    except (KeyError, OSError, ValidationError):
        raise BadInput(
            "GITHUB_EVENT_PATH describes no workflow run. Run `gate comment` in a job triggered by "
            "`workflow_run`; on `pull_request`, `gate run` posts the comment itself."
        ) from None


def pull_requests(api: Api, repository: str, origin: Origin) -> list[int]:
    """The open ones at this commit of this branch. Anyone can push the same commit to another fork."""
    if origin.head_repository is None:
        return []
    fork = origin.head_repository.full_name
    branch = f"{fork.partition('/')[0]}:{origin.head_branch}"
    return [
        int(pull["number"])
        for pull in api.pages(f"/repos/{repository}/pulls", state="open", head=branch)
        if (head := pull["head"])["sha"] == origin.head_sha
        and head["ref"] == origin.head_branch
        and (head["repo"] or {}).get("full_name") == fork
    ]
