"""The settings of a run. Each is a flag, a GATE_* variable and a key of gate.toml."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from gate.records.base import Text, Typed
from gate.records.cases import Rate


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Names = Annotated[list[Text], BeforeValidator(_listed)]
AGENT_KINDS = ("agent", "agent_cmd")


class Settings(Typed):
    name: Annotated[str, Field(pattern=r"^[\w][\w .-]{0,63}$")] = "gate"
    dataset: Path = Path("regression-dataset.jsonl")
    case: Names = []
    tag: Names = []

    agent: Text | None = None
    agent_cmd: Text | None = None
    python: Text | None = None
    timeout: PositiveFloat = 600
    jobs: Annotated[int, Field(ge=1, le=256)] = 4

    model: Names = []
    ollama_url: Text | None = None
    openai_url: Text | None = None
    cache_hosted: bool = False
    cache_dir: Path | None = None
    no_cache: bool = False

    runs: Annotated[PositiveInt, Field(le=10_000)] = 3
    min_pass_rate: Rate | None = None
    error_budget: Annotated[float, Field(ge=1e-9, le=0.5)] = 0.01

    base: Text | None = None
    baseline: Path | None = None
    time_budget: PositiveFloat | None = None
    allow_weakening: bool = False

    out: Path = Path("gate-report")
