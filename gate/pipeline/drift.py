"""The drift check: the fake tools against the real MCP servers."""

import os
from pathlib import Path

from gate.records.settings import Settings
from gate.store.config import with_files


def find_drift(settings: Settings) -> list[str]:
    settings = with_files(settings, Path.absolute)
    if not (settings.mcp and settings.tools):
        return []
    import asyncio

    from gate.replay.drift import drift
    from gate.replay.environment import agent_environment
    from gate.replay.interpreter import with_python
    from gate.replay.mcp import list_tools

    # Listing tools takes no model, so there is no proxy to name.
    env = with_python(agent_environment(os.environ, "", None), settings.python)
    real = asyncio.run(list_tools(settings.mcp, Path.cwd(), env))
    return drift(settings.tools, {name: tool for name, (tool, _) in real.items()})
