"""`gate check`: what can be said with no model."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from gate.dataset.config import with_files
from gate.dataset.settings import Settings
from gate.errors import Outage
from gate.github.event import read_context
from gate.run.plan import Plan, make_plan
from gate.store.git import ask_git


def check(settings: Settings) -> tuple[Plan, list[str]]:
    """The dataset's standing, and how the fake tools have drifted."""
    context = read_context(os.environ)
    called_for = bool(settings.base or (context and context.has_base))
    with TemporaryDirectory(prefix="gate-") as scratch:
        has_head = not called_for and ask_git(Path(), "rev-parse", "--verify", "--quiet", "HEAD")
        against = settings.model_copy(update={"base": "HEAD"}) if has_head else settings
        plan = make_plan(against, context, Path(scratch))
    cases = plan.head.dataset.cases().values()
    settings, drift = with_files(settings), []
    # This runs before every commit, and most projects need none of these.
    if settings.mcp or any(check.files() for case in cases for check in case.all_checks):
        import asyncio

        from gate.agents.drift import find_drift
        from gate.scoring.code import verify_files

        asyncio.run(verify_files(cases, settings.python))
        drift = asyncio.run(find_drift(settings))
    if plan.unchecked or (plan.trouble and called_for):
        raise Outage(plan.trouble)
    return plan, drift
