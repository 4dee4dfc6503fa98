"""What the user sees while a command works."""

import os
import sys
import threading
from functools import cache
from pathlib import Path

from tqdm import tqdm

from gate.envfiles import env_files, folders_above, folders_below
from gate.masking import Secrets
from gate.text import plain

# Its own lock spans processes, which from Python 3.14 takes one more to track it.
tqdm.set_lock(threading.RLock())


@cache
def secrets() -> Secrets:
    here = Path.cwd()
    return Secrets(os.environ, *env_files([*folders_above(here), *folders_below(here)]))


def say(message: str) -> None:
    tqdm.write(plain(secrets().mask(message)), file=sys.stderr)
