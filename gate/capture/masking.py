"""Finds the environment's secrets, and keys of a known form, in text and in JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

MASK = "***"
_SECRET_NAME = re.compile(
    r"(^|_)(\w*TOKEN|\w*SECRET|PASS(WORD|WD|PHRASE)?|PAT|(API|ACCESS|PRIVATE)?KEY|CREDENTIALS?|AUTH(ORI[SZ]ATION)?|HEADERS|COOKIE|"
    r"CONNECTION_?STRING)($|_)",
    re.IGNORECASE,
)
# Names that tell where a secret is, or who holds it.
_ABOUT_A_SECRET = re.compile(
    r"_(FILE|PATH|DIR|SOCK|URL|NAME|USER|EMAIL|DATE|TYPE|COUNT|LIMIT)$|^GIT_CONFIG_KEY", re.I
)
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
# A key is known by its form too, wherever it came from. A name made of words has no such run of characters.
_KEY = re.compile(
    r"(?:\b|(?<=\\[nt]))(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AIza)(?=[\w-]{0,40}[A-Za-z0-9]{16})[\w-]{20,}"
)
_WORD = re.compile(r"[A-Za-z][a-z]{7,13}|[A-Z]{8,14}")
_BEFORE_A_PASSWORD = (
    r"(://[^/\s:@]*:|Bearer |(?i:pass(?:word|wd|phrase)?|pwd|secret|token|key)\W{0,3}(?:[:=]|is\b)\W{0,3})"
)
# Anything shorter is a placeholder, and masking it would eat ordinary words.
_SHORTEST = 8


def names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _ABOUT_A_SECRET.search(name)


class TextSecrets:
    def __init__(self, *environments: Mapping[str, str]) -> None:
        values: set[str] = set()
        for name, value in (pair for environ in environments for pair in environ.items()):
            values.update(_PASSWORD_IN_URL.findall(value), _KEY.findall(value))
            if names_a_secret(name):
                lines = value.strip().splitlines()
                values.update((value.strip(), *lines, *(line.rpartition(" ")[2] for line in lines)))
        # An ordinary word is a secret only where it stands as one.
        words = {value for value in values if _WORD.fullmatch(value)}
        self._as_password = re.compile(
            _BEFORE_A_PASSWORD + f"({'|'.join(sorted(words)) or '(?!)'})(?![A-Za-z])"
        )
        self._words = words
        spellings = {
            form for each in values - words for form in (each, json.dumps(each)[1:-1], quote(each, safe=""))
        }
        self._values = sorted((form for form in spellings if len(form) >= _SHORTEST), key=len, reverse=True)
        ends = {end for value in self._values for end in (value[:_SHORTEST], value[-_SHORTEST:])}
        self._ends = words | ends | {json.dumps(end, ensure_ascii=False)[1:-1] for end in ends}

    def within(self, text: str) -> bool:
        is_known = any(value in text for value in self._values) or self._hide_words(text) != text
        return is_known or bool(_KEY.search(text))

    def _hide_words(self, text: str) -> str:
        has_one = any(word in text for word in self._words)
        return self._as_password.sub(rf"\1{MASK}", text) if has_one else text

    def mask(self, text: str) -> str:
        text = self._hide_words(text)
        for value in self._values:
            text = text.replace(value, MASK)
        for value in self._values:
            # A reason is cut short with an ellipsis, and a log keeps only its end.
            if value[:_SHORTEST] in text or value[-_SHORTEST:] in text:
                for length in range(len(value) - 1, _SHORTEST - 1, -1):
                    text = text.replace(value[:length] + "…", MASK + "…")
                    if text.startswith(value[-length:]):
                        text = MASK + text[length:]
        return _KEY.sub(MASK, text)

    def may_be_in(self, dumped: str) -> bool:
        """A quick look at a value's JSON. Where it says no, masking would change nothing."""
        return any(end in dumped for end in self._ends) or bool(_KEY.search(dumped))

    def masked_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.masked_value(key): self.masked_value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.masked_value(item) for item in value]
        return self.mask(value) if isinstance(value, str) else value
