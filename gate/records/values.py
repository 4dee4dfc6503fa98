"""When two ways of writing a number or a text mean the same."""

import math
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import Any

REGEX_SECONDS = 1
# No leading zeros: "007" is an id, not seven.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,3})?")
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014\u2212", "''\"\"-----")


def is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def as_number(value: Any) -> Decimal | None:
    """A number, or text that is one, as the decimal that was written."""
    if isinstance(value, str):
        return Decimal(value) if _NUMBER.fullmatch(value.strip()) else None
    return Decimal(str(value)) if is_number(value) else None


def tidy(text: str) -> str:
    """Without the differences that a reader does not see: spacing, composed accents, curly quotes."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_TYPOGRAPHY)
    return " ".join(text.split())


def fold(text: str) -> str:
    return tidy(text).casefold()


def loose(text: str) -> str:
    """Also without a leading article, any spacing, or a full stop at the end."""
    return re.sub(r"^(the|an?) ", "", fold(text)).replace(" ", "").removesuffix(".")


def search(pattern: str, text: str) -> str | None:
    """The first match as a quoted text, so that an empty one is still true."""
    try:
        found = _compiled(pattern).search(text, timeout=REGEX_SECONDS)
    except TimeoutError:
        raise TimeoutError(f"the regex {pattern!r} ran for over {REGEX_SECONDS} s; simplify it") from None
    return repr(found[0]) if found else None


def validate_regex(pattern: str) -> None:
    import regex

    # The library unrolls a repeat's least count when it compiles.
    if math.prod(int(n) or 1 for n in re.findall(r"\)\{([0-9]+)", pattern)) > 10_000 or re.search(
        r"\{[0-9]{6}", pattern
    ):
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
