"""Checks on the answer's text."""

from gate.records.checks import Contains
from gate.records.text import quote
from gate.records.traces import Trace
from gate.scoring.findings import Finding


def contains(check: Contains, trace: Trace) -> Finding | None:
    answer = trace.answer or ""
    if check.value.casefold() in answer.casefold():
        return None
    return Finding("missing_text", f"the answer lacks {quote(check.value)}: {quote(answer)}")
