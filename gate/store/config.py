"""Settings: flags and GATE_* variables over gate.toml."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import ValidationError

from gate.errors import BadInput
from gate.records.parsing import explain
from gate.records.settings import AGENT_KINDS, Settings
from gate.store.files import read_text

CONFIG = Path("gate.toml")
_NOT_IN_THE_FILE = {"base", "baseline", "allow_weakening"}


def home() -> Path:
    """Where Ollama, the models and the reply cache are kept."""
    return Path(os.environ.get("GATE_HOME") or platformdirs.user_cache_path("gate")).absolute()


def load_settings(given: Mapping[str, Any]) -> Settings:
    return parse_settings(read_text(CONFIG) if CONFIG.exists() else "", str(CONFIG), given)


def parse_settings(text: str, name: str, given: Mapping[str, Any]) -> Settings:
    """`given` holds the flags and variables that were set."""
    try:
        filed = _validate(tomllib.loads(text), f"{name}: ")
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{name}: {error}") from None
    if refused := filed.model_fields_set & _NOT_IN_THE_FILE:
        key = min(refused)
        flag = "--" + key.replace("_", "-")
        raise BadInput(
            f"{name}: {key} cannot be set here, where a change could set it for itself. Use {flag}."
        )
    values = {key: getattr(filed, key) for key in filed.model_fields_set}
    if given.keys() & AGENT_KINDS:
        values = {key: value for key, value in values.items() if key not in AGENT_KINDS}
    return _validate({**values, **given}, "")


def _validate(values: Mapping[str, Any], prefix: str) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise BadInput("\n".join(prefix + sentence for sentence in explain(error))) from None
