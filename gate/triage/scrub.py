"""Replaces personal data and secrets, with one stand-in for each value, so that a case still works."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from gate.records.text import load_json


def _luhn(text: str) -> bool:
    digits = [int(character) for character in reversed(text) if character.isdigit()]
    return (
        sum(digit if at % 2 == 0 else sum(divmod(2 * digit, 10)) for at, digit in enumerate(digits)) % 10 == 0
    )


def _iban(text: str) -> bool:
    bare = text.replace(" ", "")
    return int("".join(str(int(character, 36)) for character in bare[4:] + bare[:4])) % 97 == 1


_NAME = r"[^\W\d_a-z][^\W\d_]+(?:['-][^\W\d_]+)?"
# The value is the first group, if there is one.
_PATTERNS: list[tuple[str, str, Callable[[str], bool] | None]] = [
    ("secret", r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)", None),
    (
        "secret",
        r"\b(?:[spr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AIza|AKIA|ASIA)[\w-]{16,}",
        None,
    ),
    ("secret", r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*", None),
    ("secret", r"(?i)\b(?:bearer|basic) +((?=[\w.~+/=-]*\d)[\w.~+/=-]{12,})", None),
    ("secret", r"://[^/\s:@]*:([^/\s@]+)@", None),
    (
        "secret",
        r"(?i)(?:password|passcode|\bpin|secret|token|api[ _-]?key) *"
        r"(?:[:=] *[\"']?|is +[\"']?(?=\S*[\d!@#$%]))([^\s\"',;&]{3,}[^\s\"',;&.])",
        None,
    ),
    ("email", r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+", None),
    ("iban", r"\b[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b", _iban),
    ("card", r"(?<![\w-])[2-6](?:[0-9][ -]?){11,17}[0-9](?![\w-])", _luhn),
    ("ssn", r"(?<![\w-])[0-9]{3}-[0-9]{2}-[0-9]{4}(?![\w-])", None),
    ("phone", r"(?<![\w+])\+[1-9](?:[ .()-]{0,2}[0-9]){7,14}(?!\w)", None),
    ("phone", r"(?<![\w-])(?:\([0-9]{3}\) ?|[0-9]{3}[ .-])[0-9]{3}[ .-][0-9]{4}(?![\w-])", None),
    ("phone", r"(?i)\b(?:phone|mobile|cell|tel|call me)\b[^0-9+\n]{0,16}([0-9](?:[ .-]?[0-9]){6,13})", None),
    ("ip", r"(?<![\w.])(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?!\.?\w)", None),
    (
        "address",
        rf"\b[0-9]{{1,5}} (?:{_NAME} ){{1,3}}"
        r"(?:Street|St|Road|Rd|Avenue|Ave|Lane|Drive|Boulevard|Blvd|Way)\b",
        None,
    ),
    ("date", r"(?i)\b(?:born on|date of birth|birthday|dob)\b[^0-9\n]{0,8}([0-9][0-9./-]{5,8}[0-9])", None),
    (
        "name",
        rf"(?:(?i:\bmy name is|\bmy name's|\bname:)|\b(?:Mr|Mrs|Ms|Dr)\.?) ({_NAME}(?: {_NAME}){{0,2}})",
        None,
    ),
    ("name", rf"\b(?:I am|I'm|[Tt]his is) ({_NAME} {_NAME})", None),
]
_KEYS = {
    "secret": r".*(password|passwd|secret|token|apikey|authorization|cvv|cvc)|pin",
    "name": r"(first|last|middle|given|family|full|sur|customer|holder|passenger|patient|recipient)name",
    "email": r".*email(address)?",
    "phone": r".*(phone|mobile)(number)?",
    "address": r".*address(line)?[12]?|street|zip(code)?|post(al)?code",
    "date": r"dob|dateofbirth|birth(date|day)",
    "id": r"ssn|passport(number)?|(user|customer)id|username|iban|(account|card)number|lastfour",
}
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


class Scrubber:
    """Learns the values in everything first, so that one seen in a tool's result goes from the input too."""

    def __init__(self, data: Any, redact: Iterable[str] = (), keep: Iterable[str] = ()) -> None:
        self.stand_ins: dict[str, str] = {}
        self._by_spelling: dict[str, str] = {}
        self._used: Counter[str] = Counter()
        kept = {value.casefold() for value in keep}
        for kind, value in [*(("value", value) for value in redact), *_sensitive(data)]:
            if value.casefold() not in kept:
                self._learn(kind, value, kept)
        spellings = "|".join(map(re.escape, sorted(self._by_spelling, key=len, reverse=True))) or "(?!)"
        # An underscore ends a word here, since ids are often made of names.
        self._pattern = re.compile(rf"(?<![A-Za-z0-9])(?:{spellings})(?![A-Za-z0-9])", re.IGNORECASE)

    def scrub(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.scrub(key): self.scrub(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.scrub(item) for item in value]
        if isinstance(value, str):
            return self._pattern.sub(lambda found: self._by_spelling.get(found[0].lower(), "***"), value)
        if type(value) is int and (stand_in := self._by_spelling.get(str(value), "")).isdecimal():
            return int(stand_in)
        return value

    def _learn(self, kind: str, value: str, kept: set[str]) -> None:
        shortest = _SHORTEST_NUMBER if value.isdecimal() and kind not in ("value", "secret") else _SHORTEST
        if len(value) < shortest or value.lower() in self._by_spelling:
            return
        if kind == "name" and len(parts := value.split()) > 1:
            # The agent may well use only one of them.
            for part in (part for part in parts if part.casefold() not in kept):
                self._learn(kind, part, kept)
            return
        digits = re.sub(r"\D", "", value)
        # One number is written in many ways.
        same = digits[-10:] if kind in ("phone", "card") and len(digits) >= 7 else None
        known = same and next(
            (new for old, new in self.stand_ins.items() if re.sub(r"\D", "", old).endswith(same)), None
        )
        if not known:
            self._used[kind := "number" if value.isdecimal() else kind] += 1
        stand_in = known or _stand_in(kind, self._used[kind], value)
        self.stand_ins[value] = self._by_spelling[value.lower()] = stand_in
        if same:
            self._by_spelling.setdefault(digits, re.sub(r"\D", "", stand_in))


def _stand_in(kind: str, number: int, value: str) -> str:
    if kind == "number":
        return str(9 * 10 ** (len(value) - 1) + number)
    if kind == "date":
        return f"{1969 + number}-01-01"
    return _STAND_INS[kind].format(number)


def _sensitive(value: Any, kind: str | None = None) -> Iterator[tuple[str, str]]:
    """`kind` is what the key above says that the value is."""
    if isinstance(value, dict):
        kinds = {key: _kind_of(str(key)) for key in value}
        # A bare "name" is a person's only beside other things about a person.
        person = any(found in ("email", "phone", "date") for found in kinds.values())
        for key, item in value.items():
            yield from _sensitive(str(key))
            yield from _sensitive(
                item, kinds[key] or ("name" if person and str(key).lower() == "name" else None)
            )
    elif isinstance(value, list):
        for item in value:
            yield from _sensitive(item, kind)
    elif isinstance(value, str):
        yield from _in_text(value, kind)
    elif kind and type(value) is int:
        yield kind, str(value)


def _in_text(text: str, kind: str | None) -> Iterator[tuple[str, str]]:
    if text.lstrip().startswith(("{", "[")):
        try:
            yield from _sensitive(load_json(text), kind)
            return
        except ValueError:
            pass
    if kind:
        yield kind, text.strip()
    for name, pattern, valid in _PATTERNS:
        for found in re.finditer(pattern, text):
            if valid is None or valid(found[0]):
                yield name, found[found.lastindex or 0]
    # Results that are printed objects, and not JSON.
    for key, item in re.findall(r"""(?<!\w)["']?(\w{1,40})["']?\s?[:=]\s?["']([^"'\n]{1,200})["']""", text):
        if found_kind := _kind_of(key):
            yield found_kind, item


def _kind_of(key: str) -> str | None:
    bare = re.sub(r"[\W_]", "", key).lower()
    return next((kind for kind, pattern in _KEYS.items() if re.fullmatch(pattern, bare)), None)
