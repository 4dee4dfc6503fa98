"""Appends to the trace log and its histories. Nothing here raises: the agent matters more than its trace."""

from __future__ import annotations

import json
import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from gate.capture.calls import plain
from gate.capture.masking import TextSecrets

DEFAULT_LOG = "traces.jsonl"
MAX_TEXT = 1_000_000
_MAX_DEPTH = 40
_MAX_VALUES = 100_000
_LOCK_SECONDS = 0.25
_warned: set[tuple[str, type]] = set()


@contextmanager
def survived(doing: str) -> Iterator[None]:
    """Logs each kind of trouble once."""
    try:
        yield
    except Exception as error:
        if (doing, type(error)) not in _warned:
            import logging

            _warned.add((doing, type(error)))
            logging.getLogger("gate").warning(
                "gate could not %s, and will not say so again: %r", doing, error
            )


def log_path(given: str | os.PathLike[str] | None) -> Path | None:
    """None while the gate replays the agent, and where GATE_TRACES is `off`."""
    named = os.environ.get("GATE_TRACES")
    if named == "off" or os.environ.get("GATE_FAKES_URL"):
        return None
    return Path(given or named or DEFAULT_LOG).expanduser().absolute()


def feedback(
    trace_id: str,
    good: bool | None = None,
    comment: str | None = None,
    *,
    log: str | os.PathLike[str] | None = None,
) -> None:
    """Records what a user thought of a run that has ended."""
    with survived("record feedback"):
        if path := log_path(log):
            append(path, {"feedback_for": str(trace_id), "feedback": opinion(good, comment)})


def opinion(good: Any, comment: Any) -> dict[str, Any]:
    if good not in (None, True, False):
        raise TypeError("`good` must be True, False or None")
    return {
        "good": None if good is None else bool(good),
        "comment": None if comment is None else str(comment),
    }


def snapshot(value: Any) -> Any:
    """A copy that strict JSON can hold, whatever the value is."""
    left = _MAX_VALUES

    def copy(item: Any, parents: tuple[int, ...]) -> Any:
        nonlocal left
        left -= 1
        if left < 0 or len(parents) > _MAX_DEPTH or id(item) in parents:
            return "…"
        inside = (*parents, id(item))
        with survived("read a value"):
            if hasattr(type(item), "__members__"):
                return copy(item.value, inside)
            if isinstance(item, str):
                return item if len(item) <= MAX_TEXT else item[:MAX_TEXT] + "…"
            if item is None or isinstance(item, (int, float)):
                return item if item is None or math.isfinite(item) else str(item)
            if isinstance(item, dict):
                return {str(key): copy(each, inside) for key, each in list(item.items())}
            if isinstance(item, (list, tuple, set, frozenset)):
                return [copy(each, inside) for each in list(item)]
            return copy(plain(item), inside)
        return f"<{type(item).__name__}>"

    return copy(value, ())


def text_of(value: Any) -> str:
    copied = snapshot(value)
    return copied if isinstance(copied, str) else json.dumps(copied, ensure_ascii=False)


def append(path: Path, fields: dict[str, Any]) -> bool:
    """Whether the line was written. The file is opened each time, so it may be rotated."""
    with survived(f"write to {path}"):
        line = _encoded(fields)
        with open_private(path) as file, _locked(file.fileno()) as alone:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - 1))
            # A writer that was killed may have left half a line.
            if not alone or file.read(1) not in (b"", b"\n"):
                line = b"\n" + line
            if file.write(line) != len(line):
                if alone:
                    file.truncate(size)
                raise OSError("the disk is full")
        return True
    return False


def open_private(path: Path) -> Any:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return open(path, "a+b", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


def history_path(log: Path, trace_id: str) -> Path:
    """Ids come from users' files too, so none is used as a file's name."""
    import hashlib

    name = hashlib.sha256(trace_id.encode(errors="replace")).hexdigest()[:32]
    return log.with_suffix(".histories") / f"{name}.json"


def keep_history(log: Path, trace_id: str, messages: list[dict[str, Any]], as_given: bool) -> None:
    """`as_given`: a system message among them is the caller's, and not the agent's own."""
    with survived(f"keep a history beside {log}"), open_private(history_path(log, trace_id)) as file:
        file.truncate(0)
        data = _encoded({"id": trace_id, "as_given": as_given, "messages": messages})
        if file.write(data) != len(data):
            raise OSError("the disk is full")


def _encoded(fields: dict[str, Any]) -> bytes:
    line = {"format": 1, **{key: value for key, value in fields.items() if value is not None}}
    dump = partial(json.dumps, ensure_ascii=False, separators=(",", ":"))
    text, secrets = dump(line), _secrets(tuple(os.environ.items()))
    if secrets.may_be_in(text):
        text = dump(secrets.masked_value(json.loads(text)))
    return text.encode(errors="replace") + b"\n"


@lru_cache(maxsize=1)
def _secrets(environment: tuple[tuple[str, str], ...]) -> TextSecrets:
    """An agent may load its keys at any time."""
    return TextSecrets(dict(environment))


@contextmanager
def _locked(descriptor: int) -> Iterator[bool]:
    """Gives up soon, since a writer that hangs must not hold up the others."""
    if sys.platform == "win32":
        yield False
        return
    import fcntl

    held, deadline = False, time.monotonic() + _LOCK_SECONDS
    with suppress(OSError):
        while not held and time.monotonic() < deadline:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                held = True
            except BlockingIOError:
                time.sleep(0.001)
    try:
        yield held
    finally:
        # Closing would not free the lock if the process forked meanwhile.
        if held:
            fcntl.flock(descriptor, fcntl.LOCK_UN)
