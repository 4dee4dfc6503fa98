"""Keeps the environment's secrets out of what is stored, printed or posted."""

import json
import re
from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel

R = TypeVar("R", bound=BaseModel)

MASK = "***"
_SECRET_NAME = re.compile(
    r"(^|_)(\w*TOKEN|\w*SECRET|PASS(WORD|WD|PHRASE)?|PAT|(API|ACCESS|PRIVATE)?KEY|CREDENTIALS?|AUTH\w*|HEADERS|COOKIE|"
    r"CONNECTION_?STRING)($|_)",
    re.IGNORECASE,
)
# Names that tell where a secret is, or who holds it.
_ABOUT_A_SECRET = re.compile(
    r"_(FILE|PATH|DIR|SOCK|URL|NAME|USER|EMAIL|DATE|TYPE|COUNT|LIMIT)$|^GIT_CONFIG_KEY", re.I
)
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
# Anything shorter is a placeholder, and masking it would eat ordinary words.
_SHORTEST = 8
# Fields that hold the gate's own words, which stay even where someone's password is "regression".
_OURS = {"verdict", "status", "outcome", "category", "case", "scorer", "role"}


class Secrets:
    def __init__(self, environ: Mapping[str, str]) -> None:
        values = set()
        for name, value in environ.items():
            values.update(_PASSWORD_IN_URL.findall(value))
            if _SECRET_NAME.search(name) and not _ABOUT_A_SECRET.search(name):
                lines = value.strip().splitlines()
                values.update((value.strip(), *lines, *(line.rpartition(" ")[2] for line in lines)))
        spellings = {
            form for value in values for form in (value, json.dumps(value)[1:-1], quote(value, safe=""))
        }
        self._values = sorted((form for form in spellings if len(form) >= _SHORTEST), key=len, reverse=True)
        ends = {end for value in self._values for end in (value[:_SHORTEST], value[-_SHORTEST:])}
        self._ends = ends | {json.dumps(end, ensure_ascii=False)[1:-1] for end in ends}

    def within(self, text: str) -> bool:
        return any(value in text for value in self._values)

    def mask(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        for value in self._values:
            # A reason is cut short with an ellipsis, and a log keeps only its end.
            if value[:_SHORTEST] in text or value[-_SHORTEST:] in text:
                for length in range(len(value) - 1, _SHORTEST - 1, -1):
                    text = text.replace(value[:length] + "…", MASK + "…")
                    if text.startswith(value[-length:]):
                        text = MASK + text[length:]
        return text

    def masked(self, record: R) -> R:
        if not self._ends:
            return record
        text = record.model_dump_json()
        if not any(end in text for end in self._ends):
            return record
        masked: R = self._walk(record)
        return masked

    def _walk(self, value: Any) -> Any:
        if isinstance(value, BaseModel):
            return value.model_copy(update={key: self._walk(item) for key, item in value if key not in _OURS})
        if isinstance(value, dict):
            return {self._walk(key): self._walk(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._walk(item) for item in value]
        return self.mask(value) if isinstance(value, str) else value
