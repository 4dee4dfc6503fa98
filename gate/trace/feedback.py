"""Reads what people and graders said about a run."""

from itertools import product
from typing import Any

from gate.trace.fields import Raw, first, nested, spelt, text
from gate.trace.spans.envelopes import Span
from gate.trace.traces import Feedback

_KEYS = ("good", "feedback", "user_feedback", "thumbs", "thumbs_up", "reward", "score", "rating", "success")
_SIDES = {
    **dict.fromkeys(("up", "thumbs_up", "good", "positive", "like", "pass", "correct", "true", "👍"), True),
    **dict.fromkeys(
        ("down", "thumbs_down", "bad", "negative", "dislike", "fail", "incorrect", "false", "👎"), False
    ),
}


def read_feedback(raw: Raw) -> Feedback | None:
    found = [_read(key, raw[key]) for key in _KEYS if raw.get(key) is not None]
    if not found:
        return None
    sided = next((each for each in found if each.good is not None), found[0])
    comment = text(raw.get("comment")) or next((each.comment for each in found if each.comment), None)
    return Feedback(good=sided.good, comment=comment)


def late_feedback(value: Any) -> tuple[str, Feedback] | None:
    """From a line that is about a trace on another line."""
    raw = spelt(value)
    if (target := text(raw.get("feedback_for"))) is None:
        return None
    if (feedback := read_feedback(raw)) is None:
        raise ValueError('feedback: is required, such as {"good": false}')
    return target, feedback


def span_feedback(spans: list[Span]) -> Feedback | None:
    """The worst of the evaluations. Only a label takes a side: a score of 1 may be for toxicity."""
    results: list[Raw] = []
    for span in spans:
        results += [
            {key.rpartition(".")[2]: value for key, value in event.attributes.items()}
            for event in span.events
            if event.name == "gen_ai.evaluation.result"
        ]
        if "openinference.span.kind" in span.attributes:
            for scope, noun in product(("", "trace."), ("annotation", "evaluation")):
                results += [spelt(each.get(noun)) for each in nested(span.attributes, f"{scope}{noun}s.")]
    said = ((r.get("label"), first(r, "value", "score"), r.get("explanation")) for r in results)
    found = (read_feedback({"feedback": label, "rating": n, "comment": why}) for label, n, why in said)
    return min(filter(None, found), key=lambda each: (each.good is not False, not each.good), default=None)


def _read(key: str, value: Any) -> Feedback:
    if isinstance(value, dict):
        raw = spelt(value)
        return read_feedback({"score": raw.get("value")} | raw) or Feedback(
            comment=text(first(raw, "comment", "text"))
        )
    if isinstance(value, bool):
        return Feedback(good=value)
    if (word := str(value).strip().lower().replace(" ", "_")) in _SIDES:
        return Feedback(good=_SIDES[word])
    try:
        number = float(word)
    except ValueError:
        return Feedback(comment=text(value))
    # A rating of 1 may be the best or the worst, and a score of 4 may be out of 5 or of 100.
    scaled = key != "rating" and -1 <= number <= 1
    return Feedback(good=number >= 0.5 if scaled else None, comment=f"{key} {number:g}")
