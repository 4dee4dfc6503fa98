"""What the user sees while a command works."""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from tqdm import tqdm

from gate.masking import Secrets
from gate.text import plain

# Its own lock spans processes, which from Python 3.14 takes one more to track it.
tqdm.set_lock(threading.RLock())


@cache
def secrets() -> Secrets:
    return Secrets(os.environ, *_dotenv_files())


def _dotenv_files() -> Iterator[dict[str, str]]:
    """Agents load these themselves, from their folder or one above it."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        for path in folder.glob(".env*"):
            if path.is_file() and path.suffix not in (".example", ".sample", ".template", ".dist"):
                from dotenv import dotenv_values

                # It logs each line that it cannot read.
                logging.getLogger("dotenv").setLevel(logging.ERROR)
                with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
                    yield {name: value or "" for name, value in dotenv_values(stream=file).items()}


def say(message: str) -> None:
    tqdm.write(plain(secrets().mask(message)), file=sys.stderr)
