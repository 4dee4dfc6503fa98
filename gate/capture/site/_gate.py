"""`gate.capture` under a name of its own, because the agent's project may have a `gate` too."""

from pathlib import Path

__path__ = [str(Path(__file__).parent.parent)]
