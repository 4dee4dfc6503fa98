"""Options that stand for settings."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def setting(flag: str, metavar: str | None, help: str, **more: Any) -> Callable[[Command], Command]:
    """A flag with its GATE_* variable. Values are checked by `Settings`, as those of gate.toml are."""
    variable = "GATE_" + flag.removeprefix("--").replace("-", "_").upper()
    kind = {"metavar": metavar} if metavar else {"is_flag": True, "default": None}
    return click.option(flag, envvar=variable, help=help, **kind, **more)


def given(values: dict[str, Any]) -> dict[str, Any]:
    """Those that were set, so that gate.toml can supply the rest."""
    return {key: value for key, value in values.items() if value not in (None, ())}


dataset = setting("--dataset", "FILE", "The cases. [default: regression-dataset.jsonl]")
allow_weakening = setting(
    "--allow-weakening", None, "Let deletions, waivers and looser policy count at once."
)
