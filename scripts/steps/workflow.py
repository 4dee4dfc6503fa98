"""Speaks to the runner."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


def set_outputs(values: Mapping[str, object]) -> None:
    end = secrets.token_hex(16)
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as file:
        file.writelines(f"{name}<<{end}\n{value}\n{end}\n" for name, value in values.items())


def fail(message: str) -> None:
    print("::error::" + message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


@contextmanager
def commands_stopped() -> Iterator[None]:
    """The log quotes the agent, and the runner would obey any workflow command in it."""
    resume, stderr = secrets.token_hex(16), os.dup(2)
    print(f"::stop-commands::{resume}")
    # On a stream of its own, a line could reach the runner after the one that resumes.
    os.dup2(1, 2)
    try:
        yield
    finally:
        os.dup2(stderr, 2)
        print(f"\n::{resume}::")
