"""One promptfoo assertion -> the check that means the same."""

import re
from typing import Any

from gate.dataset.importing.conversion import Fields, Unfit, listed, reference, valid
from gate.dataset.importing.documents import document
from gate.dataset.importing.trajectories import trajectory_check
from gate.text import as_text

CODE = ("python", "javascript", "ruby", "webhook")
_CONTAINS = re.compile(r"(i?)contains(?:-(any|all))?")
# In a cell, anything that does not start with a type is the whole expected answer.
_CELL = re.compile(
    r"((?:not-)?(?:i?contains(?:-(?:any|all|json|xml|sql|html))?|equals|regex|starts-with|python|javascript"
    r"|is-(?:json|xml|sql|html|refusal|valid-[a-z-]+)|ruby|webhook|similar(?::(?:cosine|dot|euclidean))?"
    r"|llm-rubric|g-eval|factuality|model-graded-[a-z]+|answer-relevance|context-[a-z]+|classifier|moderation"
    r"|conversation-relevance|cost|latency|levenshtein|perplexity(?:-score)?|rouge-[nls]|bleu|gleu|meteor"
    r"|guardrails|finish-reason|pi|word-count|tool-call-f1|search-rubric|skill-used|select-best|max-score"
    r"|trace-[a-z-]+|trajectory:[a-z-]+|fn|eval|grade))(?:\(([0-9]+(?:\.[0-9]+)?)\))?(?::(.*))?",
    re.DOTALL,
)
_ALIASES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}


def from_cell(cell: str) -> Fields:
    if cell.startswith("file://"):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    if not (match := _CELL.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    kind, threshold, value = match.groups()
    return {
        "type": _ALIASES.get(kind, kind),
        "value": value and value.strip(),
        "threshold": threshold and float(threshold),
    }


def check(kind: str, value: Any, threshold: Any) -> Fields:
    base, negated = kind.removeprefix("not-"), kind.startswith("not-")
    if match := _CONTAINS.fullmatch(base):
        return valid(_contains(value, match[2], not match[1], negated))
    if base.startswith("trajectory:"):
        return valid(trajectory_check(base.partition(":")[2], value, negated))
    if kind == "not-llm-rubric":
        return valid({"scorer": "judge", "rubric": f"This is not true of the answer: {_text(value).strip()}"})
    if base == "regex":
        return valid(_regex(_from_javascript(_text(value)), negated))
    if base == "starts-with":
        return valid(_regex(r"\A" + re.escape(_text(value)), negated))
    if kind == "not-equals":
        return valid(_regex(rf"\A\s*{re.escape(_text(value))}\s*\Z", True))
    return valid(_positive(kind, value, threshold))


def _positive(kind: str, value: Any, threshold: Any) -> Fields:
    match kind:
        case "equals" if isinstance(value, dict | list):
            return {"scorer": "json_schema", "schema": {"const": value}, "bare": True}
        case "equals":
            return {"scorer": "equals", "value": _text(value)}
        case "is-json" if value:
            schema = document(value, "schema.yaml") if isinstance(value, str) else value
            if not isinstance(schema, dict):
                raise Unfit("its schema is not an object")
            draft = {"$schema": "http://json-schema.org/draft-07/schema#"}
            return {"scorer": "json_schema", "schema": draft | schema, "bare": True}
        case "is-json":
            return {"scorer": "json", "bare": True}
        case "latency" if isinstance(threshold, int | float):
            return {"scorer": "budget", "max_seconds": threshold / 1000}
        case "llm-rubric" | "model-graded-closedqa":
            rubric = _text(value).strip()
            # One word alone would name a built-in rubric.
            return {"scorer": "judge", "rubric": rubric if " " in rubric else f"The answer is: {rubric}"}
        case "factuality" | "model-graded-factuality":
            return reference(_text(value))
    raise Unfit("no check does the same")


def _text(value: Any) -> str:
    if value in (None, "") or isinstance(value, dict | list):
        raise Unfit("its value must be text")
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _contains(value: Any, several: str | None, cased: bool, negated: bool) -> Fields:
    if several and isinstance(value, str):
        if '"' in value:
            raise Unfit("promptfoo's versions split a quoted list differently; give it as a YAML list")
        value = [part.strip() for part in value.split(",")]
    parts = [_text(part) for part in ((listed(value) or [None]) if several else [value])]
    # `contains` cannot say "not all of these", and it ignores space at the ends.
    if (negated and several == "all") or any(part != part.strip() for part in parts):
        escaped = [re.escape(part) for part in parts]
        each = r"\A" + "".join(f"(?=.*{part})" for part in escaped) + "."
        return _regex(
            ("(?s)" if cased else "(?si)") + (each if several == "all" else "|".join(escaped)), negated
        )
    wanted = {"none": parts} if negated else {several: parts} if several else {"value": parts[0]}
    return {"scorer": "contains", **wanted, **({"case_sensitive": True} if cased else {})}


def _regex(pattern: str, absent: bool) -> Fields:
    return {"scorer": "regex", "pattern": pattern, **({"absent": True} if absent else {})}


def _from_javascript(pattern: str) -> str:
    """There, `$` is only the very end, `[^]` is anything, and \\w, \\d and \\b know only ASCII."""
    spelling = {"$": r"\Z", "[^]": r"[\s\S]"}
    python = re.sub(r"\\.|\[(?:\\.|[^\]\\])*\]?|\$", lambda token: spelling.get(token[0], token[0]), pattern)
    return "(?a)" + python if re.search(r"\\[wdbWDB]", pattern) else python
