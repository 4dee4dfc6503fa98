"""Reads YAML, JSON and JSON Lines into plain values, within limits."""

import json
import re
from typing import Any

import yaml

from gate.errors import BadInput
from gate.importers.datasets.harvest import Unfit
from gate.records.parsing import (
    CONFLICT,
    CONFLICT_MARKERS,
    MAX_DEPTH,
    is_json_lines,
    json_document,
    read_records,
)
from gate.records.text import load_json

MAX_YAML = 8 << 20
MAX_EXPANDED = 32 << 20
_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """Scalars as in YAML 1.2, which promptfoo reads: `no`, `12:30` and dates are text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}


for _name, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]*)",
    "float": r"-?[0-9]*\.[0-9]+",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(rf"({_pattern})\Z"), None)


def is_json(text: str) -> bool:
    return re.match(r'\s*(\[\s*[\[{\]]|\{\s*["}])', text) is not None


def document(text: str, name: str) -> Any:
    suffix = name.lower().rpartition(".")[2]
    if suffix in ("yaml", "yml") or not (suffix in ("json", "jsonl") or is_json(text)):
        return _yaml(text, name)
    if is_json_lines(text):
        return read_records(text, name, dict)
    return json_document(text, name, foreign=True)


def refuse_conflict(text: str, name: str) -> None:
    """For a text that could not be read as it is: a valid one may quote a conflict."""
    if found := re.search(f"^{CONFLICT_MARKERS[0]} ", text, re.MULTILINE):
        line = text.count("\n", 0, found.start()) + 1
        raise BadInput(f"{name}:{line}: {CONFLICT}")


def embedded(value: Any, key: str) -> Any:
    """A field that may hold its JSON as text, as a cell must."""
    try:
        return load_json(value.strip() or "null") if isinstance(value, str) else value
    except ValueError:
        raise Unfit(f"{key} is not valid JSON") from None


def _yaml(text: str, name: str) -> Any:
    if len(text) > MAX_YAML:
        raise BadInput(f"{name} is larger than the limit of {MAX_YAML >> 20} MB for YAML. Split it.")
    try:
        loader = _Loader(text)
        if (node := loader.get_single_node()) is None:
            return None
        _weight(node, {}, 0)
        return load_json(json.dumps(loader.construct_document(node), default=str))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        refuse_conflict(text, name)
        raise BadInput(f"{name}:{line}: not valid YAML: {error.problem}") from None
    except RecursionError:
        raise BadInput(
            f"{name}: nested more than {MAX_DEPTH} levels deep, or an alias holds itself"
        ) from None
    except (yaml.YAMLError, ValueError, TypeError) as error:
        raise BadInput(f"{name}: cannot be read as YAML: {error}") from None


def _weight(node: yaml.Node, known: dict[int, int], depth: int) -> int:
    """The size with every alias written out, found without writing them out."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 8
    if id(node) not in known:
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _refuse_repeats(node)
            children = [child for pair in node.value for child in pair]
        known[id(node)] = 8 + sum(_weight(child, known, depth + 1) for child in children)
    if known[id(node)] > MAX_EXPANDED:
        raise ValueError(f"its aliases expand to more than {MAX_EXPANDED >> 20} MB")
    return known[id(node)]


def _refuse_repeats(node: yaml.MappingNode) -> None:
    """A second `assert:` would otherwise replace the first unseen."""
    seen = set()
    for key, _ in node.value:
        if isinstance(key, yaml.ScalarNode) and key.value != "<<":
            if key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is given twice", key.start_mark)
            seen.add(key.value)
