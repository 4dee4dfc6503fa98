"""Explains a run that went wrong where GitHub withholds the repository's secrets."""

import re
from collections.abc import Mapping

from gate.capture.masking import names_a_secret
from gate.github.event import Context
from gate.verdict.results import Result

_ABOUT_A_KEY = re.compile(r"(?i)(\b|_)(key|token|credentials?)\b|\b40[13]\b")
_ADVICE = {
    "fork": (
        "GitHub gives no secrets to a pull request from a fork{lacking}. "
        "To gate it, review the change and push it to a branch of this repository."
    ),
    "dependabot": (
        "GitHub gives Dependabot none of the secrets for Actions{lacking}. "
        "Add them under Settings, Secrets and variables, Dependabot, and run the job again."
    ),
}


def missing_secrets(context: Context, result: Result, environ: Mapping[str, str]) -> str | None:
    if not context.without_secrets or result.verdict == "pass":
        return None
    # A secret that is withheld arrives as an empty variable.
    empty = sorted(
        name for name in environ if not environ[name] and names_a_secret(name) and "GITHUB" not in name
    )
    if not (empty or _ABOUT_A_KEY.search(result.error or "")):
        return None
    lacking = f", so this run had no {', '.join(empty)}" if empty else ""
    return _ADVICE[context.without_secrets].format(lacking=lacking)
