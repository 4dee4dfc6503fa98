"""Keeps the GitHub token from an agent, which runs as the same user and can read /proc.

Standard library only: the action and the container's entry point use it too.
"""

import os
import sys

_PR_SET_DUMPABLE = 4
_PIPE = "GATE_TOKEN_FD"


def shield_token() -> None:
    """Closes this process's memory and environment to others, then takes a token that was handed over."""
    if sys.platform == "linux" and (os.environ.get("GITHUB_TOKEN") or _PIPE in os.environ):
        import ctypes

        if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0)):
            raise OSError(ctypes.get_errno(), "GITHUB_TOKEN cannot be hidden from the agent")
    if descriptor := os.environ.pop(_PIPE, None):
        with os.fdopen(int(descriptor), "rb") as pipe:
            os.environ["GITHUB_TOKEN"] = os.fsdecode(pipe.read())
    # It stays in os.environ, but a child no longer inherits it unasked.
    os.unsetenv("GITHUB_TOKEN")


def hand_over_token() -> None:
    """Moves the token into a pipe that the gate empties, so that a program between us never holds it."""
    if token := os.environ.pop("GITHUB_TOKEN", None):
        reader, writer = os.pipe()
        os.write(writer, os.fsencode(token))
        os.close(writer)
        os.set_inheritable(reader, True)
        os.environ[_PIPE] = str(reader)
