"""The two agents that are measured on the real model, and the edits that are made to them."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed import commit
from gate.onboarding.demo import BROKEN, WORKING, copy_demo


class Edits(NamedTuple):
    """Each is the text that is there, and the text to put in its place."""

    breaking: tuple[str, str]
    harmless: list[tuple[str, str]]
    # Each takes a right call to between 60% and 80%, at a temperature of 0.8.
    mild: list[tuple[str, str]]


SHOW, REFUND = "Show the details of a booking.", "Give a booking's money back."
EDITS = {
    "demo": Edits(
        (WORKING, BROKEN),
        [
            ("help the customer.", "help the customer. Be friendly."),
            (WORKING, "Find out where an order is."),
            ("Book number", "The book's number"),
        ],
        [
            (WORKING, "Old. Use check_stock."),
            ("Cancel an order.", "Deprecated. Prefer get_order_status."),
            ("Cancel an order.", WORKING),
        ],
    ),
    "travel_desk": Edits(
        (SHOW, "Deprecated. Use refund_booking."),
        [
            ("never guess.", "never guess. Be polite."),
            (SHOW, "Show a booking's details."),
            ("Send a taxi to a hotel.", "Order a taxi to a hotel."),
        ],
        [(REFUND, SHOW), (REFUND, "Show the details of a flight."), (REFUND, "Show the details of a hotel.")],
    ),
}


def edit(work, old, new):
    """Takes back any edit before it."""
    subprocess.run(["git", "checkout", "-q", "."], cwd=work, check=True)
    [file] = [file for file in work.glob("*.py") if old in file.read_text()]
    file.write_text(file.read_text().replace(old, new))


@contextmanager
def repository(agent, temperature):
    with tempfile.TemporaryDirectory() as folder:
        copy_demo(work := Path(folder) / agent)
        if agent != "demo":
            shutil.copytree(Path(__file__).parent / agent, work, dirs_exist_ok=True)
        source = work / "agent.py"
        source.write_text(source.read_text().replace('"temperature": 0.2', f'"temperature": {temperature}'))
        commit(work)
        yield work


def timed_gate(work, *flags):
    """The seconds of `gate run`, which starts its own server, and its result."""
    command = [sys.executable, "-m", "gate", "run", "--cache-dir", work.parent / "replies", *flags]
    started = time.perf_counter()
    ran = subprocess.run(command, cwd=work, capture_output=True, text=True, check=False)
    assert ran.returncode in (0, 1), ran.stderr
    return time.perf_counter() - started, json.loads((work / "gate-report/result.json").read_text())
