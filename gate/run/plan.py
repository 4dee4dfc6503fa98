"""The plan of a run: its settings, its dataset, its base and its policy, each read once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from gate.agents.manifests import NODE, changed_manifests
from gate.checks.base import Check
from gate.dataset.cases import Dataset
from gate.dataset.file import check_selection, load_dataset
from gate.dataset.labels import load_labels
from gate.dataset.settings import Settings
from gate.github.event import Context
from gate.proxy.targets import unmoved
from gate.run.base import base_terms, find_base
from gate.store.checkout import Checkout
from gate.store.git import NoRevision, Revision
from gate.verdict import shards
from gate.verdict.results import Approval, Weakening
from gate.verdict.weakening import Policy, Terms, policy_in_force, weakenings

OVERRIDE_LABEL, ACCEPT_LABEL = "gate-override", "gate-accept"


@dataclass(frozen=True)
class Plan:
    """Everything that is settled before the first trial."""

    head: Terms
    context: Context | None
    scratch: Path
    approved: Approval
    base: Terms | None = None
    revision: Revision | None = None
    weakenings: Sequence[Weakening] = ()
    # Why no base is run, though one was called for.
    trouble: str | None = None
    # The base is there and could not be read, so a weakened dataset would go unseen.
    unchecked: bool = False
    # The base's checks that name a file which this change edits. Until it is merged, their copies decide.
    held: Sequence[Check] = ()

    @cached_property
    def whole(self) -> Policy:
        """For all the shards together."""
        strict = bool(self.context and self.context.on_default_branch)
        policy = policy_in_force(self.base, self.head, self.approved, datetime.now(UTC).date(), strict)
        if self.base and self.base.settings.user_model and not self.allowed:
            user = unmoved(self.base.settings.user_model, self.base.settings, self.head.settings)
            return replace(policy, settings=policy.settings.model_copy(update={"user_model": user}))
        return policy

    @property
    def allowed(self) -> bool:
        return self.approved == "all"

    @cached_property
    def amended(self) -> set[str | None]:
        """The cases that this change supersedes, retires or waives, while that awaits approval."""
        return {each.case for each in self.weakenings if each.amends and not self.approved}

    @cached_property
    def policy(self) -> Policy:
        shard = self.head.settings.shard
        return shards.part(self.whole, *shard) if shard else self.whole

    @property
    def settings(self) -> Settings:
        return self.policy.settings

    @cached_property
    def checkout(self) -> Checkout:
        """The base's files, written out when first needed."""
        return self.check_out("base")

    def check_out(self, folder: str) -> Checkout:
        assert self.revision
        revision = self.revision
        base = self.scratch.resolve() / folder / revision.top.name
        moved = revision.moved and (revision.top / revision.moved[0], base / revision.moved[1])
        checkout = Checkout(revision.top, base, moved)
        revision.check_out(base)
        checkout.borrow(self.head.settings.agent_folder, but=self.settings.out.resolve())
        return checkout

    @cached_property
    def manifests(self) -> list[Path]:
        """The lists of dependencies that this change edits, as far as they can reach the agent."""
        settings = self.head.settings
        if (
            not self.revision
            or settings.baseline
            or not (settings.agent or settings.agent_cmd or settings.mcp)
        ):
            return []
        changed = changed_manifests(self.revision, settings.setup, settings.agent_folder)
        return [path for path in changed if not (settings.agent and path.name in NODE)]

    @property
    def broken(self) -> bool:
        return not self.allowed and any(weakening.breaks for weakening in self.weakenings)


def make_plan(
    settings: Settings, context: Context | None, scratch: Path, baseline: Dataset | None = None
) -> Plan:
    """`baseline` is the dataset of a stored run that stands for the base."""
    head = Terms(settings, load_dataset(settings.dataset), load_labels(settings.labels))
    check_selection(head.dataset.cases(), settings.case, settings.tag)
    plan = Plan(head, context, scratch, _approval(settings, context))
    try:
        if revision := find_base(head, context, scratch):
            base = base_terms(revision, head)
            held, edits = _held_files(base, revision)
            found = [*weakenings(base, head), *edits]
            return replace(
                plan, base=base, revision=revision, weakenings=found, held=() if plan.allowed else held
            )
    except NoRevision as error:
        trouble = (
            f"The base could not be read, so the dataset was not checked against it: {error}. "
            "Mend that and run again, or give --allow-weakening to go without the check."
        )
        plan = replace(plan, trouble=trouble, unchecked=not (plan.allowed or baseline))
    base_run = baseline and Terms(settings, baseline, head.labels)
    return replace(plan, base=base_run, weakenings=weakenings(base_run, head)) if base_run else plan


def _approval(settings: Settings, context: Context | None) -> Approval:
    labels = context.labels if context else ()
    # In a merge queue or on the default branch, the change has been reviewed and let through.
    if settings.allow_weakening or OVERRIDE_LABEL in labels or (context and context.merged):
        return "all"
    return "cases" if settings.accept_cases or ACCEPT_LABEL in labels else None


def _held_files(base: Terms, revision: Revision) -> tuple[list[Check], list[Weakening]]:
    """The base's checks whose files this change edits, and those edits."""
    checks = [check for case in base.dataset.cases().values() for check in case.all_checks if check.files()]
    edited = set()
    for names in {tuple(check.files()) for check in checks}:
        edited |= {name for name in names if revision.differs(Path(name))}
        # A new package takes the place of a module of the same name.
        added = {name for name in names if Path(name).is_file() and revision.read(Path(name)) is None}
        if any(revision.read(Path(name)) is not None for name in names):
            edited |= {name for name in added if name.endswith(".py")}
    edits = [Weakening(text=f"{name}, which a check uses, is edited") for name in sorted(edited)]
    for whose, spec in (
        ("judge's", base.settings.judge_model),
        ("simulated user's", base.settings.user_model),
    ):
        spec = next((each for each in base.settings.model if each.startswith(f"{spec}=")), spec)
        source = (spec or "").partition("=")[2] or spec
        if source and Path(source).exists() and revision.differs(Path(source)):
            edits.append(Weakening(text=f"the {whose} files, {source}, are edited", breaks=True))
    return [check for check in checks if not edited.isdisjoint(check.files())], edits
