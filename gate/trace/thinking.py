"""Tells a model's thinking from what it says."""

import re

from gate.store.decoding import parsed

_TAG = "think|thinking|thought|reasoning"
# Code is matched too, so that a tag which it only quotes is left alone.
_BLOCK = re.compile(
    rf"```.*?(?:```|\Z)|`[^`\n]*`|<({_TAG})>(.*?)(</\1>\s*|\Z)|\[(THINK)\](.*?)(\[/THINK\]\s*|\Z)",
    re.DOTALL | re.IGNORECASE,
)
_ANY_TAG = re.compile(rf"</?(?:{_TAG})>|\[THINK\]", re.IGNORECASE)


def split_thinking(text: str) -> tuple[str, str | None]:
    """The words that are meant for the user, and the thinking that stood among them."""
    if not (tag := _ANY_TAG.search(text)) or not isinstance(parsed(text), str):
        return text, None
    # Some templates write the opening tag into the prompt.
    opened = "<think>" * (tag[0] == "</think>" and text.count("`", 0, tag.start()) % 2 == 0)
    thoughts: list[str] = []

    def taken(block: re.Match[str]) -> str:
        # A model that is cut off while it thinks has said nothing.
        if not (block[1] or block[4]) or not (block[3] or block[6] or block.start() == 0):
            return block[0]
        thoughts.append((block[2] or block[5] or "").strip())
        return ""

    said = _BLOCK.sub(taken, opened + text.lstrip())
    return (said.strip(), "\n".join(thoughts)) if thoughts else (text, None)
