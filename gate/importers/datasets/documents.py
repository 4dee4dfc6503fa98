"""Reads YAML, JSON and JSON Lines into plain values, within limits."""

import json
import re
from typing import Any

import yaml
from yaml.reader import ReaderError

from gate.errors import BadInput
from gate.importers.datasets.harvest import Unfit
from gate.records.base import BadKey
from gate.records.parsing import (
    CONFLICT,
    CONFLICT_MARKERS,
    DEEP,
    MAX_DEPTH,
    foreign_json,
    is_json_lines,
    json_document,
    read_records,
)
from gate.records.text import clip, line_at, load_json

MAX_YAML = 8 << 20
MAX_EXPANDED = 32 << 20
_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """Scalars as in YAML 1.2, which promptfoo reads: `no`, `12:30` and dates are text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}
    # A tag for anything that JSON lacks is refused.
    yaml_constructors = {
        tag: construct
        for tag, construct in yaml.SafeLoader.yaml_constructors.items()
        if tag in (None, *(_TAG + name for name in ("null", "bool", "int", "float", "str", "seq", "map")))
    }

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError):
            raise _fault(node, f"this cannot be read as {node.tag.removeprefix(_TAG)}; quote it") from None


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


def embedded(value: Any, key: str) -> Any:
    """A field that may hold its JSON as text, as a cell must."""
    try:
        return foreign_json(value.strip() or "null") if isinstance(value, str) else value
    except BadKey as error:
        raise Unfit(f"{key}: {error}") from None
    except ValueError:
        raise Unfit(f"{key} is not valid JSON") from None


def _yaml(text: str, name: str) -> Any:
    if len(text) > MAX_YAML:
        raise BadInput(f"{name} is larger than the limit of {MAX_YAML >> 20} MB for YAML. Split it.")
    try:
        loader = _Loader(text)
        try:
            node = loader.get_single_node()
        except (RecursionError, ValueError, OverflowError) as error:
            problem = DEEP if isinstance(error, RecursionError) else "an escape or a number is out of range"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=loader.get_mark()) from None
        if node is None:
            return None
        _measure(node, {}, 0)
        # Through JSON, keys become text and aliases become copies.
        return load_json(json.dumps(loader.construct_document(node)))
    except ReaderError as error:
        line, cause = line_at(text, error.position), f"remove the control character U+{error.character:04X}"
    except yaml.MarkedYAMLError as error:
        line, cause = error.problem_mark.line + 1 if error.problem_mark else 1, str(error.problem)
    # Only now, because a valid text may quote a conflict.
    if found := re.search(f"^{CONFLICT_MARKERS[0]} ", text, re.MULTILINE):
        raise BadInput(f"{name}:{line_at(text, found.start())}: {CONFLICT}")
    raise BadInput(f"{name}:{line}: not valid YAML: {clip(cause, 300)}")


def _measure(node: yaml.Node, known: dict[int, tuple[int, int]], depth: int) -> tuple[int, int]:
    """The size and the height with every alias written out, found without writing them out."""
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 8, 0
    if id(node) not in known and depth <= MAX_DEPTH:
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _refuse_repeats(node)
            children = [child for pair in node.value for child in pair]
        sizes, heights = zip((8, 0), *(_measure(child, known, depth + 1) for child in children), strict=True)
        known[id(node)] = sum(sizes), 1 + max(heights)
    size, height = known.get(id(node), (0, 0))
    if depth + height > MAX_DEPTH:
        raise _fault(node, f"{DEEP}, or an alias holds itself")
    if size > MAX_EXPANDED:
        raise _fault(node, f"its aliases expand to more than {MAX_EXPANDED >> 20} MB. Split it.")
    return size, height


def _refuse_repeats(node: yaml.MappingNode) -> None:
    """A second `assert:` would otherwise replace the first unseen."""
    seen = set()
    for key, _ in node.value:
        if isinstance(key, yaml.ScalarNode) and key.value != "<<":
            if key.value in seen:
                raise _fault(key, f"{key.value!r} is given twice")
            seen.add(key.value)


def _fault(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
