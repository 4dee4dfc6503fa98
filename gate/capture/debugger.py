"""Gives `breakpoint()` the user's terminal, when one trial is replayed there."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from .channel import tell


def hook_pdb(pdb: Any) -> None:
    if not (terminal := os.environ.get("GATE_TERMINAL")):
        return
    original = pdb.Pdb.__init__

    def start(self: Any, *args: Any, **kwargs: Any) -> None:
        # Without O_NOCTTY, the trial's process could take the terminal for its own session.
        reading = os.fdopen(os.open(terminal, os.O_RDONLY | os.O_NOCTTY))
        original(self, *args, **{**kwargs, "stdin": reading, "stdout": Path(terminal).open("w", buffering=1)})  # noqa: SIM115
        self.use_rawinput = False
        tell("/debugging", {})

    pdb.Pdb.__init__ = start
