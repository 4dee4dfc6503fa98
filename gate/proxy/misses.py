"""Finds the part of a request that keeps the cache from answering it."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gate.proxy.cache import Answer, ReplyCache, comparable
from gate.proxy.session import Session
from gate.store.decoding import load_json
from gate.text import as_text, clip, quote
from gate.trace.dialects.base import Body
from gate.trace.prompts import shared

# Requests are kept for the next run only for these first calls of a case's first trial.
KEPT_CALLS = 8
_KEPT_CASES = 64
_WORDS = re.compile(r"([\w:.+/-]+)")
_KINDS = {
    "a timestamp": re.compile(r"\d{4}-\d\d-\d\d|\d:\d\d:\d\d|(?<![\w.])1\d{9}(\d{3})*(?!\w)"),
    "a random id": re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-|(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{12}", re.I),
}
_ORDER = "the order of items, as from a set"


@dataclass(frozen=True)
class _Change:
    where: str
    old: str
    new: str
    kind: str | None


class Misses:
    def __init__(self, cache: ReplyCache) -> None:
        self._cache = cache
        self._firsts: dict[str, tuple[int, list[Body]]] = {}
        # One finding is enough: the next shows once this one is fixed.
        self.note: str | None = None

    def review(self, session: Session) -> None:
        """Once its trial has ended. After a fresh reply, the rest differs for good reason."""
        (case, trial), cached = session.key, [was_cached for _, was_cached in session.requests]
        if not case or session.side != "head" or session.swap or all(cached):
            return
        requests = [comparable(body) for body, _ in session.requests]
        if not (cached[0] or self.note):
            other, earlier = self._firsts.setdefault(case, (trial, requests))
            # A case's trials run close together, so older ones are not needed again.
            self._firsts = dict(list(self._firsts.items())[-_KEPT_CASES:])
            change = _nearest_change(earlier, requests[0])
            # What follows GATE_TRIAL is the same in the next run.
            if change and (change.old, change.new) != (str(other), str(trial)):
                self._found(change, case, "trial")
        if trial == 1:
            self._compare_with_last_run(case, requests, requests[cached.index(False)])

    def _compare_with_last_run(self, case: str, requests: list[Body], missed: Body) -> None:
        key = hashlib.sha256(json.dumps(["requests", case]).encode()).hexdigest()
        reordered, last = None, []
        if kept := self._cache.get(key):
            with suppress(ValueError, TypeError):
                reordered, last = load_json(kept.body)
        change = _nearest_change(last, missed)
        # An edit can change any words, and can reorder things once.
        if change and change.kind and (change.kind != _ORDER or reordered == change.where):
            self._found(change, case, "run")
        state = [change.where if change and change.kind == _ORDER else None, requests]
        self._cache.put(key, Answer(200, "application/json", json.dumps(state).encode(), 0))

    def _found(self, change: _Change, case: str, unit: str) -> None:
        kind = f", which looks like {change.kind}" if change.kind else ""
        self.note = self.note or (
            f"The reply cache misses because {clip(change.where, 80)} of the agent's request changes from "
            f"{unit} to {unit} ({quote(change.old, 60)}, then {quote(change.new, 60)}, in case {case})"
            f"{kind}. Give a pattern for it as `varies`, and an unchanged agent costs no model time."
        )


def _nearest_change(earlier: list[Body], request: Body) -> _Change | None:
    """From the request that is most like this one, since calls made side by side come in any order."""
    if not earlier or any(json.dumps(each) == json.dumps(request) for each in earlier):
        return None
    words = set(_WORDS.findall(json.dumps(request)))
    return _change(
        min(earlier, key=lambda each: len(words ^ {*_WORDS.findall(json.dumps(each))})), request, ""
    )


def _change(old: Any, new: Any, where: str) -> _Change | None:
    """The first difference."""
    if json.dumps(old) == json.dumps(new):
        return None
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        if list(old) != list(new):
            return _Change(where or "the top level", ", ".join(old), ", ".join(new), _ORDER)
        inner = (_change(old[key], new[key], f"{where}.{key}".lstrip(".")) for key in old)
        return next(filter(None, inner))
    both_lists = isinstance(old, list) and isinstance(new, list) and len(old) == len(new)
    if both_lists and sorted(map(json.dumps, old)) != sorted(map(json.dumps, new)):
        inner = (_change(a, b, f"{where}[{at}]") for at, (a, b) in enumerate(zip(old, new, strict=True)))
        return next(filter(None, inner))
    return _text_change(as_text(old), as_text(new), where or "the top level")


def _text_change(old: str, new: str, where: str) -> _Change:
    before, after = _WORDS.split(old), _WORDS.split(new)
    start = shared(before, after)
    before, after = before[start:], after[start:]
    end = shared(before[::-1], after[::-1])
    before, after = before[: len(before) - end], after[: len(after) - end]
    if before and sorted(before) == sorted(after):
        kind: str | None = _ORDER
    else:
        # Only the first word that differs counts: a rewritten paragraph may well hold a date.
        words = ["".join(side[:1])[:200] for side in (before, after)]
        kind = next((name for name, shape in _KINDS.items() if all(map(shape.search, words))), None)
    return _Change(where, "".join(before), "".join(after), kind)
