"""Reads YAML, JSON and JSON Lines into plain values, within limits."""

import json
import re
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from gate.dataset.importing.conversion import Unfit
from gate.errors import BadInput
from gate.store.decoding import CONFLICT, CONFLICT_MARKERS, BadJson, file_json, too_deep
from gate.store.parsing import is_json_lines, json_document, read_records
from gate.text import clip, line_at

MAX_YAML = 8 << 20
MAX_EXPANDED = 32 << 20
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*|[0-9]*\.[0-9]+)")


class _Values(SafeConstructor):
    def construct_object(self, node: Any, deep: bool = False) -> Any:
        """A date, or an id such as 007 or 1e5, stays as it was written."""
        kind = str(node.tag).rpartition(":")[2]
        is_id = kind in ("int", "float") and not _PLAIN_NUMBER.fullmatch(node.value)
        return node.value if is_id or kind in ("timestamp", "value") else super().construct_object(node, deep)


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
        return file_json(value.strip() or "null", foreign=True) if isinstance(value, str) else value
    except BadJson as error:
        raise Unfit(f"{key} is not valid JSON" if error.malformed else f"{key}: {error}") from None


def _yaml(text: str, name: str) -> Any:
    """YAML 1.2, which promptfoo reads."""
    if len(text) > MAX_YAML:
        raise BadInput(f"{name} is larger than the limit of {MAX_YAML >> 20} MB for YAML. Split it.")
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _Values
    try:
        return _as_json(reader.load(text))
    except ReaderError as error:
        place, cause = f":{line_at(text, error.position)}", f"remove the character U+{error.character:04X}"
    except MarkedYAMLError as error:
        place, cause = f":{error.problem_mark.line + 1}" if error.problem_mark else "", str(error.problem)
    except RecursionError:
        place, cause = "", too_deep()
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        place, cause = "", f"a value cannot be read ({error})"
    # Only now, because a valid text may quote a conflict.
    if found := re.search(f"^{CONFLICT_MARKERS[0]} ", text, re.MULTILINE):
        raise BadInput(f"{name}:{line_at(text, found.start())}: {CONFLICT}")
    raise BadInput(f"{name}{place}: not valid YAML: {clip(cause.partition(' with value ')[0], 300)}")


def _as_json(value: Any) -> Any:
    """Keys become text, and aliases become copies."""
    written = StringIO()
    for piece in json.JSONEncoder().iterencode(value):
        written.write(piece)
        if written.tell() > MAX_EXPANDED:
            raise ValueError(f"its aliases expand to more than {MAX_EXPANDED >> 20} MB")
    return file_json(written.getvalue(), foreign=True)
