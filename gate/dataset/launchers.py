"""What a framework's own launcher would have set up before it imported the agent."""

import json
from contextlib import suppress
from pathlib import Path

from gate.dataset.settings import Settings
from gate.envfiles import folders_above, read_env_file


def framework_variables(settings: Settings) -> dict[str, str]:
    """`langgraph dev` loads the file that langgraph.json names, and `adk run` the nearest `.env`."""
    file, _, name = (settings.agent or "").partition(":")
    if file.endswith("langgraph.json"):
        with suppress(OSError, ValueError, AttributeError):
            named = json.loads(Path(file).read_text("utf-8-sig")).get("env") or {}
            own = read_env_file(Path(file).parent / named) if isinstance(named, str) else named
            return {key: str(value) for key, value in own.items()}
    nearest = (path for folder in folders_above(settings.agent_folder) if (path := folder / ".env").is_file())
    return next(map(read_env_file, nearest), {}) if name == "root_agent" else {}
