"""Numbers in JSON, and the regular expressions that users write."""

import math
import re
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator

from gate.store.records import Text

REGEX_SECONDS = 1
# No leading zeros: "007" is an id, not seven.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,3})?")


def is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def as_number(value: Any) -> Decimal | None:
    """A number, or text that is one, as the decimal that was written."""
    if isinstance(value, str):
        return Decimal(value) if _NUMBER.fullmatch(value.strip()) else None
    return Decimal(str(value)) if is_number(value) else None


def search(pattern: str, text: str) -> str | None:
    """The first match as a quoted text, so that an empty one is still true."""
    try:
        found = _compiled(pattern).search(text, timeout=REGEX_SECONDS)
    except TimeoutError:
        raise TimeoutError(f"the regex {pattern!r} ran for over {REGEX_SECONDS} s; simplify it") from None
    return repr(found[0]) if found else None


def substitute(pattern: str, mark: str, text: str, found: set[str]) -> str:
    """The text with the mark in place of each match. The matches go into `found`."""
    matches = [each[0] for each in _compiled(pattern).finditer(text, timeout=REGEX_SECONDS)]
    found.update(filter(None, matches))
    return str(_compiled(pattern).sub(mark, text, timeout=REGEX_SECONDS)) if matches else text


def validate_regex(pattern: str) -> None:
    import regex

    # The library unrolls a repeat's least count when it compiles.
    nested = math.prod(int(n) or 1 for n in re.findall(r"\)\{([0-9]+)", pattern))
    if nested > 10_000 or re.search(r"\{[0-9]{6}", pattern):
        raise ValueError("the regular expression repeats too many times")
    try:
        compiled = _compiled(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"not a valid regular expression: {error}") from None
    # With no anchor or lookaround, a match of nothing is found at the start of every text.
    if not re.search(r"\$|(?<!\[)\^|\\[AbBZzGmM]|\(\?<?[=!]", pattern) and compiled.search(""):
        raise ValueError(f"the regular expression {pattern!r} matches every text")


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> Any:
    import regex

    return regex.compile(pattern)


def _valid_regex(pattern: str) -> str:
    validate_regex(pattern)
    return pattern


Regex = Annotated[Text, AfterValidator(_valid_regex)]
