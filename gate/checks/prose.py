"""Reads text as a person does: without its markup, and in words."""

import re
import unicodedata

_TYPOGRAPHY = {
    **str.maketrans("\u2018\u2019\u201c\u201d\u201e\u2010\u2011\u2013\u2014\u2212", '\'\'"""-----'),
    # Full-width forms of ASCII, apart from the comma, which is never part of a number.
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if code != 0xFF0C},
    # Soft hyphens, and marks of direction or of no width.
    **dict.fromkeys((0xAD, 0x61C, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF)),
}
_OTHER_DIGIT = re.compile(r"(?![0-9])\d")
# One star or an underscore inside a word or a sum is no markup.
_EMPHASIS = re.compile(
    r"(\*\*|~~|`{1,2})(?=\S)(.{1,1000}?)(?<=\S)\1|(?<![0-9A-Za-z])(\*|__?)(?=\S)(.{1,1000}?)(?<=\S)\3(?![0-9A-Za-z])"
    r"|\\([*_`~#.$()\[\]-])|</?(?:b|i|u|s|em|strong|mark|code)>"
)
_LINK = re.compile(r"\[([^\[\]]{1,1000})\]\(([^()\s]{1,2000})\)")
# Scripts that put no spaces between words, by the first word of their characters' Unicode names.
_UNSPACED = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_NUMERALS = "零一二三四五六七八九十百千万萬亿億"
# Beside the point of a number, or between its groups: 17 is no word of 17.5, 1,017 or 1'017.
_INSIDE_NUMBER = re.compile(r"(?<=\d)(?=[.,'\u066b\u066c]\d)|(?<=\d[.,'\u066b\u066c])(?=\d)")
# A minus that is neither a hyphen nor the dash of a range.
MINUS = r"(?<![0-9A-Za-z\u00c0-\u1fff%)°$€£¥-])(?<!\d[^\W\d])-[$€£¥]?"
_SIGNED = re.compile(MINUS + r"\Z")


def tidy(text: str) -> str:
    """Without the differences that a reader does not see: spacing, composed accents, curly quotes."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_TYPOGRAPHY)
        text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text)
    return " ".join(text.split())


def fold(text: str) -> str:
    return tidy(text).casefold()


def loose(text: str) -> str:
    """Also without a leading article, any spacing, or a full stop at the end."""
    return re.sub(r"^(the|an?) |[.\u3002\u0964\u06d4\u0589]$| ", "", fold(text))


def unmarked(text: str) -> str:
    """What Markdown shows. The addresses of its links come last, where they split no phrase."""
    addresses = [address for _, address in _LINK.findall(text)]
    text = _LINK.sub(r"\1", text)
    for _ in range(2):
        text = _EMPHASIS.sub(lambda found: found[2] or found[4] or found[5] or "", text)
    return " ".join([text, *addresses])


def holds(text: str, part: str, whole_words: bool) -> bool:
    at = text.find(part)
    while whole_words and at >= 0 and not (_word_starts(text, at) and _word_ends(text, at + len(part))):
        at = text.find(part, at + 1)
    return at >= 0


def _word_starts(text: str, at: int) -> bool:
    signed = text[at : at + 1].isdigit() and _SIGNED.search(text, max(0, at - 2), at)
    return not (signed or _joined(text, at))


def _word_ends(text: str, at: int) -> bool:
    """Korean sets a particle right against the word before it."""
    return not _joined(text, at) or _script(text[at]) == "HANGUL"


def _joined(text: str, at: int) -> bool:
    if not 0 < at < len(text):
        return False
    pair = text[at - 1 : at + 1]
    if _INSIDE_NUMBER.match(text, at) or all(each in _NUMERALS for each in pair):
        return True
    if any(unicodedata.category(each)[0] not in "LMN" for each in pair):
        return False
    # A run of katakana is one word, as Unicode's own rules have it.
    scripts = set(map(_script, pair))
    return scripts in ({"KATAKANA"}, {"HANGUL"}) or scripts.isdisjoint((*_UNSPACED, "HANGUL"))


def _script(character: str) -> str:
    return re.split("[ -]", unicodedata.name(character, ""))[0]
