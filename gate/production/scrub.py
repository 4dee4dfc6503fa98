"""Replaces personal data and secrets, with one stand-in for each value, so that a case still works."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus

from gate.production.sensitive import sensitive, whole_number
from gate.trace.traces import Trace

_STAND_INS = {
    "secret": "secret-{}",
    "name": "Name{}",
    "email": "person{}@example.com",
    "phone": "+1 202 555 {:04}",
    "card": "4000 0000 0000 {:04}",
    "iban": "XX00TEST{:010}",
    "ssn": "000-00-{:04}",
    "ip": "192.0.2.{}",
    "address": "{} Example Street",
    "id": "id-{}",
    "value": "value-{}",
}
# Anything shorter is as likely to be a quantity or a word.
_SHORTEST = 2
_SHORTEST_NUMBER = 4
# Anything this long is replaced inside a word too.
_UNMISTAKABLE = 12
# In a case: the gate's own words and the names of tools, which a person's name might happen to equal.
_STRUCTURE = ("scorer", "tool", "name", "names", "among", "order", "role", "kinds", "schema", "function")
_DATA = ("args", "result", "values")


class Scrubber:
    """Learns the values in everything first, so that one seen in a tool's result goes from the input too."""

    def __init__(self, data: Any, redact: Iterable[str] = (), keep: Iterable[str] = ()) -> None:
        self.stand_ins: dict[str, str] = {}
        self._by_spelling: dict[str, str] = {}
        self._by_digits: dict[str, str] = {}
        self._spellings: set[str] = set()
        self._used: Counter[str] = Counter()
        kept = {value.casefold() for value in keep}
        for kind, value in [*(("value", value) for value in redact), *sensitive(data)]:
            if value.casefold() not in kept:
                self._learn(kind, value, kept)
        ordered = sorted(self._spellings, key=len, reverse=True)
        long, short = (
            "|".join(re.escape(each) for each in ordered if (len(each) >= _UNMISTAKABLE) == wanted) or "(?!)"
            for wanted in (True, False)
        )
        # An underscore ends a word here, since ids are often made of names. So does an escape.
        start = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\\u[0-9A-F]{4}))"
        self._pattern = re.compile(rf"{long}|{start}(?:{short})(?![A-Za-z0-9])", re.IGNORECASE)

    def scrub(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.scrub(key): self.scrub(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.scrub(item) for item in value]
        if isinstance(value, str):
            return self._pattern.sub(lambda found: self._by_spelling.get(found[0].lower(), "***"), value)
        if stand_in := self._by_spelling.get(whole_number(value) or ""):
            return int(stand_in) if stand_in.isdecimal() else stand_in
        return value

    def case(self, value: Any, key: str = "") -> Any:
        """A drafted case, or its part under `key`."""
        messages = isinstance(value, list) and all(isinstance(m, dict) and "role" in m for m in value)
        if key == "input" and messages:
            return [self.scrub(message) | {"role": message["role"]} for message in value]
        if key in _STRUCTURE:
            return value
        if key == "input" or key in _DATA or not isinstance(value, dict | list):
            return self.scrub(value)
        if isinstance(value, list):
            return [self.case(item) for item in value]
        return {key: self.case(item, key) for key, item in value.items()}

    def used_in(self, text: str) -> dict[str, str]:
        return {old: new for old, new in self.stand_ins.items() if new in text}

    def trace(self, trace: Trace) -> Trace:
        """The parts that checks look at."""

        def scrubbed(record: Any, *keys: str) -> Any:
            return record.model_copy(update={key: self.scrub(getattr(record, key)) for key in keys})

        steps = [scrubbed(step, "args", "result") if step.kind == "tool" else step for step in trace.steps]
        turns = [scrubbed(turn, "input", "answer") for turn in trace.turns]
        error = trace.error and scrubbed(trace.error, "message")
        whole: Trace = scrubbed(trace, "input", "answer")
        return whole.model_copy(update={"steps": steps, "turns": turns, "error": error})

    def _learn(self, kind: str, value: str, kept: set[str]) -> None:
        shortest = _SHORTEST_NUMBER if value.isdecimal() and kind not in ("value", "secret") else _SHORTEST
        if len(value) < shortest or value.lower() in self._by_spelling:
            return
        if kind == "name" and len(parts := value.split()) > 1:
            # The agent may well use only one of them.
            for part in (part.strip(",") for part in parts if part.casefold() not in kept):
                self._learn(kind, part, kept)
            return
        digits = re.sub(r"\D", "", value)
        # One number is written in many ways.
        same = digits[-10:] if kind in ("phone", "card") and len(digits) >= 7 else ""
        if not (stand_in := self._by_digits.get(same)):
            self._used[kind := "number" if value.isdecimal() else kind] += 1
            stand_in = _stand_in(kind, self._used[kind], value)
        # What was a bare number may be one in JSON, and has to stay one.
        self.stand_ins[value] = stand_in = re.sub(r"\D", "", stand_in) if value.isdecimal() else stand_in
        for spelling in (value, json.dumps(value)[1:-1], quote(value, safe=""), quote_plus(value)):
            self._spell(spelling, stand_in)
        if same:
            self._by_digits.setdefault(same, stand_in)
            for spelling in (digits, same) if kind == "phone" else (digits,):
                self._spell(spelling, re.sub(r"\D", "", stand_in))

    def _spell(self, spelling: str, stand_in: str) -> None:
        self._spellings.add(spelling)
        self._by_spelling.setdefault(spelling.lower(), stand_in)


class Scrubbing(NamedTuple):
    """What the user has asked for."""

    on: bool = True
    redact: Sequence[str] = ()
    keep: Sequence[str] = ()

    def of(self, data: Any) -> Scrubber:
        return Scrubber(data, self.redact, self.keep) if self.on else Scrubber([])


def _stand_in(kind: str, number: int, value: str) -> str:
    if kind == "number":
        return "9" + str(number).zfill(len(value) - 1)
    if kind == "date":
        return f"{1969 + number}-01-01"
    return _STAND_INS[kind].format(number)
