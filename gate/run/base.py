"""Finds the revision that a change is compared with, and reads what that revision asked of the agent."""

from dataclasses import replace
from pathlib import Path

from gate.dataset.cases import Dataset
from gate.dataset.config import CONFIG, parse_settings
from gate.dataset.file import salvage_dataset
from gate.dataset.labels import salvage_labels
from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.github.event import Context
from gate.store.git import NoRevision, NoSuchRevision, Repository, Revision
from gate.verdict.weakening import Terms


def find_base(head: Terms, context: Context | None, scratch: Path) -> Revision | None:
    """Raises NoRevision where there is a base that cannot be read."""
    settings = head.settings
    if not (settings.base or (context and context.has_base)):
        return None
    token = (context.server_url, context.token) if context and context.token else None
    try:
        revision = _base(Repository(Path.cwd(), scratch / "git", token), settings, context)
    except NoSuchRevision as error:
        if settings.base:
            raise BadInput(f"The base {settings.base} cannot be had: {error}. Correct --base.") from None
        raise NoRevision(str(error)) from None
    return _following_a_move(revision, head)


def _base(repository: Repository, settings: Settings, context: Context | None) -> Revision:
    if settings.base or not (context and context.base_sha):
        return repository.branch_point(str(settings.base))
    if context.merged:
        return repository.exactly(context.base_sha)
    # GitHub checks out a test merge. Its first parent is the base that was merged, which the event can lag.
    parents = repository.parents()
    if parents[1:] == [context.head_sha]:
        return repository.exactly(parents[0])
    return repository.branch_point(context.base_sha)


def _following_a_move(revision: Revision, head: Terms) -> Revision:
    """A gate that seems new may be one whose folder has moved, and it must keep that one's cases."""
    if base_terms(revision, head).dataset.entries:
        return revision
    here, ids = Path.cwd().resolve().relative_to(revision.top), head.dataset.every_case().keys()
    found = []
    for file in revision.files():
        if file.name in (CONFIG.name, head.settings.dataset.name):
            moved = replace(revision, moved=(here, file.parent))
            terms = base_terms(moved, head)
            is_gone = not (revision.top / file.parent / terms.settings.dataset).exists()
            if terms.dataset.entries and is_gone:
                found.append((len(ids & terms.dataset.every_case().keys()), moved))
    return max(found, key=lambda each: each[0])[1] if found else revision


def base_terms(revision: Revision, head: Terms) -> Terms:
    def text(path: Path) -> str | None:
        data = revision.read(path)
        return None if data is None else data.decode("utf-8-sig", errors="replace")

    config = text(CONFIG)
    try:
        settings = parse_settings(config or "", CONFIG.name, head.settings.flags)
        own = parse_settings(config or "", CONFIG.name, {})
    except BadInput:
        # This may be the change that repairs it.
        settings = own = head.settings
    dataset = text(settings.dataset)
    # A flag that points the same gate at a new file must not shed the cases of the old one.
    if dataset is None and settings.name == own.name and (dataset := text(own.dataset)) is not None:
        settings = settings.model_copy(update={"dataset": own.dataset})
    if dataset is None:
        # The change adds the gate, so there are no earlier terms to hold it to.
        return Terms(
            head.settings.model_copy(update={"model": settings.model} if config else {}), Dataset({})
        )
    return Terms(
        settings, salvage_dataset(dataset, head.dataset), salvage_labels(text(settings.labels) or "")
    )
