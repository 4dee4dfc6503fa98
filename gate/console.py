"""What the user sees while a command works."""

import os
import sys
import threading
from functools import cache

from tqdm import tqdm

from gate.masking import Secrets
from gate.text import plain

# Its own lock spans processes, which from Python 3.14 takes one more to track it.
tqdm.set_lock(threading.RLock())


@cache
def secrets() -> Secrets:
    return Secrets(os.environ)


def say(message: str) -> None:
    tqdm.write(plain(secrets().mask(message)), file=sys.stderr)
