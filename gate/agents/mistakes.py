"""Tells the endings of a trial that say nothing about the agent from a crash, which does."""

import re
from collections.abc import Mapping
from typing import Any

from gate.text import clip, last_error

# The shell's statuses for a command that it cannot execute, and for one that it cannot find.
_NOT_RUN = (126, 127)
# What Python, Node, npm, uv, Deno, Go, Ruby, make and the shell say of a program that is not there.
_NO_PROGRAM = re.compile(
    r"can't open file .*|python[\d.]*: No module named .*|Error while finding module specification.*"
    r"|Cannot find (module|package) .*|Missing script: .*|Failed to spawn: .*|Module not found .*"
    r"|ModuleNotFoundError: .*|No rule to make target .*|\(LoadError\)|^stat \S+\.go: no such file.*"
    r"|^(ba)?sh: (\d+: )?(cannot open .*|\S+: No such file or directory)",
    re.MULTILINE,
)
_NO_KEY = re.compile(
    r"(?i)\b(missing|no|did not find|set the|provide an?) \W?\w*api[ _]key"
    r"|api[ _]key\W* (is|was) (missing|required|not)|missing (key inputs|credentials)"
    r"|NoCredentialsError|DefaultCredentialsError|KeyError: '\w+_(KEY|TOKEN)'"
)
# How the SDKs of providers that do not pass the proxy name their own failures.
_PROVIDER_DOWN = re.compile(
    r"\b(Throttling|ServiceUnavailable|ModelNotReady|ModelTimeout|ModelStreamError|InternalServer)Exception\b"
    r"|\boverloaded_error\b|\bRESOURCE_EXHAUSTED\b"
)
_NOT_THE_AGENTS = (401, 402, 403, 408, 424, 429)


def cannot_run(status: int, log: str) -> str | None:
    """For a command that ended before it called a model."""
    said = _NO_PROGRAM.search(log) if status > 0 else None
    if said or status in _NOT_RUN:
        return f"Cannot run the agent. Check its command and PATH: {clip(said[0] if said else log, 500)}"
    return None


def not_ready(error: str) -> str | None:
    """For a crash before the first model call."""
    if "NotImplementedError: Fill in" in error:
        return error.rpartition("NotImplementedError: ")[2]
    if not _NO_KEY.search(error):
        return None
    return (
        f"The agent lacks a key: {clip(error, 500)}\nExport it, and in the action name it in pass-env. "
        "For a model's key, also name its provider with --hosted."
    )


def provider_down(error: str, log: str) -> str | None:
    """For a crash."""
    return next((text for text in (error, last_error(log)) if _PROVIDER_DOWN.search(text)), None)


def outage_in(call: Mapping[str, Any]) -> str | None:
    """For a model call that went around the proxy (gate/capture/network.py)."""
    status = call.get("status")
    if not isinstance(status, int):
        return f"{call['origin']} gave no answer ({call.get('error')})"
    return f"{call['origin']} answered HTTP {status}" if status >= 500 or status in _NOT_THE_AGENTS else None
