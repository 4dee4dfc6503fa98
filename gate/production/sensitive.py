"""Finds personal data and secrets, by their form and by the keys that they stand under."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from gate.store.decoding import load_json


def _luhn(text: str) -> bool:
    digits = [int(character) for character in reversed(text) if character.isdigit()]
    return (
        sum(digit if at % 2 == 0 else sum(divmod(2 * digit, 10)) for at, digit in enumerate(digits)) % 10 == 0
    )


def _iban(text: str) -> bool:
    bare = text.replace(" ", "")
    return int("".join(str(int(character, 36)) for character in bare[4:] + bare[:4])) % 97 == 1


def _ipv6(text: str) -> bool:
    return "::" in text or text.count(":") == 7


_NAME = r"[^\W\d_a-z][^\W\d_]+(?:['-][^\W\d_]+)?"
_PEOPLE = (
    "customer|holder|passenger|patient|recipient|contact|guest|employee|owner|person|sender|user"
    "|payee|payer|beneficiary|buyer|traveller|traveler"
)
_NOTHING = ("None", "null", "True", "true", "False", "false")
_WORDS = ("name", "address", "email")
# The value is the first group, if there is one.
_PATTERNS: list[tuple[str, str, Callable[[str], bool] | None]] = [
    ("secret", r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)", None),
    (
        "secret",
        r"\b(?:[spr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AIza|AKIA|ASIA)[\w-]{16,}",
        None,
    ),
    ("secret", r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*", None),
    ("secret", r"(?i)\b(?:bearer|basic) +((?=[\w.~+/=-]*\d)[\w.~+/=-]{12,})", None),
    ("secret", r"://[^/\s:@]*:([^/\s@]+)@", None),
    (
        "secret",
        r"(?i)(?:pass(?:word|wd|code|phrase)|\bp(?:in|wd)|secret|token"
        r"|(?:api|access|secret)[ _-]?key) *"
        r"(?:[:=] *[\"']?|is +[\"']?(?=\S*[\d!@#$%]))([^\s\"',;&]{3,}[^\s\"',;&.])",
        None,
    ),
    ("secret", r"(?i)\bcookie: *[\w.-]+=([^\s;\"']{6,})", None),
    ("secret", r"(?i)\b(?:cvv|cvc|security code)\b\D{0,8}([0-9]{3,4})\b", None),
    ("secret", r"https://(?:hooks\.[\w.-]+/\w+|[\w.-]+(?:/api)?/webhooks?\w*)/([\w/@-]{16,})", None),
    ("name", rf"({_NAME}(?: {_NAME}){{1,2}})\"? <[^\s<>@]+@", None),
    ("email", r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+", None),
    ("iban", r"\b[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b", _iban),
    ("card", r"(?<![\w-])[2-6](?:[0-9][ -]?){11,17}[0-9](?![\w-])", _luhn),
    ("ssn", r"(?<![\w-])[0-9]{3}-[0-9]{2}-[0-9]{4}(?![\w-])", None),
    ("phone", r"(?<![\w+])\+[1-9](?:[ .()-]{0,2}[0-9]){7,14}(?!\w)", None),
    ("phone", r"(?<![\w-])(?:\([0-9]{3}\) ?|[0-9]{3}[ .-])[0-9]{3}[ .-][0-9]{4}(?![\w-])", None),
    ("phone", r"(?<![\w.-])0[1-9](?=[0-9]{0,3}[ /])(?:[ /]?[0-9]){8,10}(?![\w-])", None),
    ("phone", r"(?i)\b(?:phone|mobile|cell|tel|call me)\b[^0-9+\n]{0,16}([0-9](?:[ .-]?[0-9]){6,13})", None),
    ("ip", r"(?<![\w.])(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?!\.?\w)", None),
    ("ip", r"(?i)(?<![\w:])[0-9a-f]{4}(?::[0-9a-f]{0,4}){2,7}(?<!:)(?![\w:])", _ipv6),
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
    "secret": r".*(password|passwd|passphrase|secret|token|(api|access|private|secret)key|authorization"
    r"|cookie|credentials?|cvv|cvc)|pin|pwd|(smtp|db|mail|ftp|user|admin)?pass",
    "id": r"ssn|passport(number)?|(user|customer|patient|national|tax)id|username|iban"
    r"|(account|card|socialsecurity|routing)(number|no)|account|sortcode|last(four|4)",
    "name": rf"(\w*(first|last|{_PEOPLE})|middle|given|family|full|sur|display|nick)name",
    "email": r".*email(s|address|addresses)?",
    "phone": r".*(phone|mobile)(number|no)?s?",
    "address": r".*(address(es|line)?[12]?|zip(code)?|post(al)?code)|street|line[12]",
    "date": r"dob|dateofbirth|birth(date|day)",
}
_ELEMENT = re.compile(r"<(?:\w+:)?([\w-]{1,40})(?: [^<>]{0,200})?>([^<>]{1,200})</")
_LOGIN = re.compile(r"://[^/\s:@]*:[^/\s@]+@")
_PERSON = re.compile(rf"({_PEOPLE})s?")
# What stands inside an address, a phone or a key, and points to nobody.
_ABOUT = re.compile(
    r".*(type|kind|label|status|country|countrycode|state|province|region|city)|id|scope|subject|body"
)
# In an object as a language prints it, or in a line of a form. Without quotes, not every word is a value.
_PAIR = re.compile(
    r"""(?<!\w)["']?(\w{1,40})["']?\s?[:=]\s?(?:["']([^"'\n]{1,200})["']"""
    rf"|({_NAME}(?: {_NAME}){{0,2}}(?![\w@])|[\w.+-]{{0,40}}[0-9][\w.+-]{{0,40}}(?<!\.)))"
)


def sensitive(value: Any, kind: str | None = None, key: str = "") -> Iterator[tuple[str, str]]:
    """Each value, after its kind. `kind` is what the keys above say that it is, the nearest being `key`."""
    if isinstance(value, dict):
        yield from _in_object(value, kind, key)
    elif isinstance(value, list):
        for item in value:
            yield from sensitive(item, kind, key)
    elif isinstance(value, str):
        named = _PERSON.fullmatch(key) and re.fullmatch(rf"{_NAME}( {_NAME}){{1,2}}", value)
        yield from _in_text(value, "name" if named else kind)
    elif written := whole_number(value):
        yield from _in_text(written, kind)


def whole_number(value: Any) -> str | None:
    """A spreadsheet makes 4155550132.0 of a phone number."""
    whole = type(value) is int or (isinstance(value, float) and value.is_integer())
    return str(int(value)) if whole else None


def _in_object(value: dict[str, Any], kind: str | None, above: str) -> Iterator[tuple[str, str]]:
    own = {key: _kind_of(key) for key in value}
    # A bare "name" is a person's only beside other things about a person.
    person = (
        any(found in ("email", "phone", "date", "address") for found in own.values())
        or _PERSON.fullmatch(above)
        or value.get("role") == "user"
    )
    for key, item in value.items():
        yield from _in_text(key, None)
        bare = _bare(key)
        named = (bare == "name" and person) or (above == "name" and bare in ("first", "middle", "last"))
        inherited = None if _ABOUT.fullmatch(bare) else kind
        yield from sensitive(item, own[key] or ("name" if named else inherited), bare)


def _in_text(text: str, kind: str | None) -> Iterator[tuple[str, str]]:
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            yield from sensitive(load_json(text), kind)
            return
    if kind:
        yield kind, text.strip()
    # A value may be inside a URL, or follow a line break that is written out.
    for plain in dict.fromkeys((re.sub(r"\\[nrt]", "\n", text), unquote(text))):
        yield from sensitive(_fields_in(plain))
        for name, pattern, valid in _PATTERNS:
            # A password and a host in an address look like an email address.
            searched = _LOGIN.sub("://", plain) if name == "email" else plain
            # Chinese and Japanese set a number or a key right against a letter.
            for found in re.finditer(pattern, searched, 0 if name in _WORDS else re.ASCII):
                value = found[found.lastindex or 0]
                if value not in _NOTHING and (valid is None or valid(found[0])):
                    yield name, value
        for key, quoted, bare in _PAIR.findall(plain):
            if (found_kind := _kind_of(key)) and bare not in _NOTHING:
                yield found_kind, quoted or bare


def _fields_in(text: str) -> list[dict[str, str]]:
    """The elements of XML and the rows of a table, as objects whose keys may say what they hold."""
    elements = _ELEMENT.findall(text)
    records = [dict(elements), *({key: value} for key, value in elements)] if elements else []
    first, _, rest = text.partition("\n")
    for separator in ",;\t" if rest else "":
        titles = first.strip().split(separator)
        if len(titles) > 1 and any(map(_kind_of, titles)):
            with suppress(csv.Error):
                rows = csv.reader(rest.splitlines(), delimiter=separator)
                records += [dict(zip(titles, row, strict=False)) for row in rows]
    return records


def _kind_of(key: str) -> str | None:
    bare = _bare(key)
    return next((kind for kind, pattern in _KEYS.items() if re.fullmatch(pattern, bare)), None)


def _bare(key: str) -> str:
    return re.sub(r"[\W_]", "", key).lower()
