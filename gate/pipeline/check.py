"""`gate check`: what can be said with no model."""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gate.errors import Outage
from gate.github.event import read_context
from gate.pipeline.base import Footing, find_footing
from gate.pipeline.drift import find_drift
from gate.store.config import load_settings


def check(given: Mapping[str, Any]) -> tuple[Footing, list[str]]:
    """The dataset's standing, and how the fake tools have drifted."""
    settings, context = load_settings(given), read_context(os.environ)
    called_for = bool(settings.base or (context and context.has_base))
    if not called_for:
        settings = settings.model_copy(update={"base": "HEAD"})
    with TemporaryDirectory(prefix="gate-") as scratch:
        footing = find_footing(settings, given, context, Path(scratch), None)
        cases = footing.head.dataset.cases().values()
        if any(check.files() for case in cases for check in case.all_checks):
            footing.verified_grader(())
    if footing.blind or (footing.trouble and called_for):
        raise Outage(footing.trouble)
    return footing, find_drift(settings)
