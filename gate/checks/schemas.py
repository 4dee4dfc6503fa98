"""JSON Schemas and JSONPaths that users write, compiled once. Neither can reach outside itself."""

import json
import re
from collections.abc import Iterator
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any, NamedTuple

from gate.checks.values import is_number, search
from gate.text import clip, quote


@lru_cache(maxsize=4096)
def validate_schema(source: str) -> None:
    """Raises ValueError unless the text is a schema that is complete in itself."""
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012

    known, schema = compile_schema(source).VALIDATORS, json.loads(source)
    if schema and known.keys().isdisjoint(schema):
        raise ValueError('no key of this schema constrains anything; it needs "type" or "properties", say')
    if '"$ref"' in source:
        resource = DRAFT202012.detect(schema).create_resource(schema)
        _resolve(resource, Registry().resolver_with_root(resource))


@lru_cache(maxsize=4096)
def compile_schema(source: str) -> Any:
    """A jsonschema validator. Raises ValueError for what is not a schema."""
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry

    schema = json.loads(source)
    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        raise ValueError("not a valid JSON Schema: it must be an object, and its $schema text")
    draft = validators.validator_for(schema, Draft202012Validator)
    try:
        draft.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"not a valid JSON Schema: {error.json_path}: {clip(error.message)}") from None
    # Left in, it would bring the stock validator back at a reference to the root.
    schema.pop("$schema", None)
    # An empty registry fetches nothing.
    return _extended(draft)(schema, registry=Registry())


@lru_cache(maxsize=4096)
def compile_path(path: str) -> Any:
    """An RFC 9535 JSONPath, whose leading `$.` may be left out. Raises ValueError."""
    from jsonpath import JSONPathError

    try:
        return _paths().compile(path if path[:1] == "$" else f"${path}" if path[:1] == "[" else f"$.{path}")
    except (JSONPathError, RecursionError) as error:
        hint = "write it like items[0].price or ['unit price']"
        raise ValueError(f"{path!r} is not a JSONPath ({error.args[0]}); {hint}") from None


@cache
def _paths() -> Any:
    from jsonpath import JSONPathEnvironment

    environment = JSONPathEnvironment(strict=True)
    # Their regular expressions have no time limit. $regex has.
    del environment.function_extensions["match"], environment.function_extensions["search"]
    return environment


def _resolve(resource: Any, resolver: Any) -> None:
    from referencing.exceptions import Unresolvable

    if isinstance(resource.contents, dict) and (reference := resource.contents.get("$ref")):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            raise ValueError(
                f"the reference {reference!r} is not within the schema; copy its target into $defs"
            ) from None
    for inner in resource.subresources():
        _resolve(inner, resolver.in_subresource(inner))


@cache
def _extended(draft: Any) -> Any:
    from jsonschema import ValidationError, validators

    def pattern(_: Any, regex: str, value: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and not search(regex, value):
            yield ValidationError(f"{quote(value)} does not match {regex!r}")

    # In binary floats, 19.99 is no multiple of 0.01.
    def multiple_of(_: Any, step: float, value: Any, schema: Any) -> Iterator[ValidationError]:
        if is_number(value) and Fraction(str(value)) % Fraction(str(step)):
            yield ValidationError(f"{value} is not a multiple of {step}")

    return validators.extend(draft, {"pattern": pattern, "multipleOf": multiple_of})  # type: ignore[no-untyped-call]


class Violation(NamedTuple):
    reason: str
    signature: str


def violation(schema: str, value: Any) -> Violation | None:
    from jsonschema.exceptions import best_match

    error = best_match(compile_schema(schema).iter_errors(value))
    if error is None:
        return None
    what = error.message if error.validator == "required" else f"breaks {error.validator or 'the schema'}"
    return Violation(f"{error.json_path}: {clip(error.message)}", f"{any_index(error.json_path)}: {what}")


def any_index(path: str) -> str:
    return re.sub(r"\[(-?\d+|\?.*)\]", "[*]", path)
