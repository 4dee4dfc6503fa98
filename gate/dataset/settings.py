"""The settings of a run. Each is a flag, a GATE_* variable and a key of gate.toml."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from gate.checks.values import Regex
from gate.dataset.cases import Rate
from gate.dataset.tools import Fake, McpServer, ToolSpec, Url
from gate.store.records import Text, Typed, listed, no_nul


def _shard(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    index, _, of = (part.strip() for part in value.partition("/"))
    if not (index.isdecimal() and of.isdecimal() and 1 <= int(index) <= int(of) <= 1000):
        raise ValueError("write it as I/N, counting from 1, such as 2/4")
    return int(index), int(of)


class NamedFunction(NamedTuple):
    tool: str
    target: str


def _function(text: str) -> str:
    if not re.fullmatch(r"([\w-]+=)?[^=:\n]+:\w+(\.\w+)*", text):
        raise ValueError(
            "write it as module:function, or as TOOL=module:function if the tool has another name"
        )
    return text


# Seconds or megabytes, within what timers and sizes can hold.
Amount = Annotated[PositiveFloat, Field(le=1e9)]
Names = Annotated[list[Text], BeforeValidator(listed)]
AGENT_KINDS = ("agent", "agent_cmd", "agent_url", "builtin")
# What an agent is given at each turn: every message so far, only the new text, or {"messages": [...]}.
Conversation = Literal["messages", "text", "state"]


class Builtin(Typed):
    """An agent that needs no code."""

    model: Text | None = None
    system: str | None = None
    system_file: Path | None = None
    # How many model calls one answer may take.
    max_turns: PositiveInt = 10
    options: dict[str, Any] = {}

    _names_a_file = field_validator("system_file")(no_nul)

    @model_validator(mode="after")
    def _has_one_prompt(self) -> Self:
        if self.system is not None and self.system_file:
            raise ValueError("give system or system_file, not both")
        return self


class Service(Typed):
    """How to speak to the agent at `agent_url`."""

    headers: dict[str, str] = {}
    input_key: Text = "input"
    # Keys and indices, joined by dots.
    answer_key: Text | None = None
    model: Text | None = None


class Price(Typed):
    """In US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat


class Settings(Typed):
    name: Annotated[str, Field(pattern=r"^[\w][\w .-]{0,63}$")] = "gate"
    dataset: Path = Path("regression-dataset.jsonl")
    case: Names = []
    tag: Names = []

    agent: Text | None = None
    agent_cmd: Text | None = None
    agent_url: Url | None = None
    builtin: Builtin | None = None
    service: Service = Field(default_factory=Service)
    proxy_port: Annotated[int, Field(ge=0, le=65535)] = 0
    conversation: Conversation | None = None
    # Data, or the function that makes it.
    context: dict[str, Any] | Text = {}
    state: dict[str, Any] = {}
    python: Text | None = None
    setup: Text | None = None
    read_only: Names = []
    timeout: Amount = 600
    jobs: Annotated[int, Field(ge=1, le=256)] = 4

    tools: Annotated[list[ToolSpec], BeforeValidator(listed)] = []
    tools_file: Path | None = None
    fakes: Annotated[list[Fake], BeforeValidator(listed)] = []
    fakes_file: Path | None = None
    tool_functions: Annotated[list[Annotated[Text, AfterValidator(_function)]], BeforeValidator(listed)] = []
    mcp: Annotated[list[McpServer], BeforeValidator(listed)] = []

    model: Names = []
    ollama_url: Names = []
    hosted: Names = []
    openai_url: Text | None = None
    prices: dict[str, Price] = {}
    cache_hosted: bool = False
    cache_dir: Path | None = None
    cache_size: Amount = 500
    no_cache: bool = False
    varies: Annotated[list[Regex], BeforeValidator(listed)] = []

    judge_model: Text | None = None
    judge_url: Text | None = None
    user_model: Text | None = None
    labels: Path = Path("regression-labels.jsonl")

    runs: Annotated[PositiveInt, Field(le=10_000)] = 3
    min_pass_rate: Rate | None = None
    error_budget: Annotated[float, Field(ge=1e-9, le=0.5)] = 0.01

    base: Text | None = None
    baseline: Path | None = None
    shard: Annotated[tuple[int, int] | None, BeforeValidator(_shard)] = None
    time_budget: Amount | None = None
    search_time: Annotated[float, Field(ge=0, le=1e9)] | None = None
    allow_weakening: bool = False
    accept_cases: bool = False

    out: Path = Path("gate-report")
    history_dir: Path | None = None

    _flags: dict[str, Any] = {}

    @property
    def flags(self) -> Mapping[str, Any]:
        """Those that came from flags and variables. They apply to the base's gate.toml as to the head's."""
        return self._flags

    @property
    def named_functions(self) -> list[NamedFunction]:
        pairs = (each.rpartition("=")[::2] for each in self.tool_functions)
        return [NamedFunction(tool or re.split("[:.]", target)[-1], target) for tool, target in pairs]

    @property
    def builtin_is_hosted(self) -> bool:
        return bool(self.openai_url) or any(
            each.lower().partition("=")[0] == "openai" for each in self.hosted
        )

    @property
    def agent_folder(self) -> Path:
        """Where the agent's own file is. In a larger repository, its packages and its keys are near there."""
        module = (self.agent or "").rpartition(":")[0] or self.agent or ""
        files = [module, *(f"{top}/{module.replace('.', '/')}.py" for top in (".", "src"))]
        files += [word.strip("'\"") for word in (self.agent_cmd or "").split()[1:]]
        found = (Path(file).absolute().parent for file in files if os.path.isfile(file))  # noqa: PTH113
        return next((each for each in found if each.is_relative_to(Path.cwd())), Path.cwd())

    @field_validator("*")
    @classmethod
    def _can_be_an_argument(cls, value: Any) -> Any:
        return no_nul(value)
