"""Checks on an answer that is JSON."""

from pathlib import Path

from gate.records.checks import Check, JsonSchema
from gate.records.text import clip, load_json, quote
from gate.records.traces import Trace
from gate.scoring.findings import Finding


def inlined(check: Check, root: Path) -> Check:
    return check.model_copy(update={"schema_": load_json((root / check.files()[0]).read_bytes())})


def json_schema(check: JsonSchema, trace: Trace) -> Finding | None:
    from jsonschema import exceptions, validators
    from referencing import Registry

    try:
        value = load_json(trace.answer or "")
    except ValueError:
        return Finding("invalid_json", f"the answer is not JSON: {quote(trace.answer)}")
    assert isinstance(check.schema_, dict)
    # An empty registry fetches nothing.
    validator = validators.validator_for(check.schema_)(check.schema_, registry=Registry())
    if error := exceptions.best_match(validator.iter_errors(value)):
        return Finding("schema_violation", f"{error.json_path}: {clip(error.message)}")
    return None
