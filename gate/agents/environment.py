"""The environment that an agent runs in."""

from collections.abc import Mapping

# The job's credentials, and the files through which a step can rewrite later steps.
_WITHHELD = (
    *("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY"),
    "GATE_JUDGE_KEY",
    "GATE_HOSTED_KEY",
    # It may hold a password, and it leads around the proxy.
    "GATE_OLLAMA_URL",
)
_WITHHELD_PREFIXES = ("ACTIONS_", "INPUT_")


def without_credentials(inherited: Mapping[str, str]) -> dict[str, str]:
    """What any of the repository's code may see."""
    return {k: v for k, v in inherited.items() if k not in _WITHHELD and not k.startswith(_WITHHELD_PREFIXES)}


def agent_environment(
    inherited: Mapping[str, str], addresses: Mapping[str, str], model: str | None
) -> dict[str, str]:
    env = without_credentials(inherited) | dict(addresses)
    # A set in a prompt or a tool's schema then keeps its order, and the cache can answer.
    env.setdefault("PYTHONHASHSEED", "0")
    # CrewAI's reports would slow each trial down, and their threads rule out forking.
    env.setdefault("CREWAI_DISABLE_TELEMETRY", "true")
    direct = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
    env.update(NO_PROXY=direct, no_proxy=direct)
    # Python takes a .pyc for current if the size and the second match, which a quick edit can do.
    # gate/capture/hooks.py lets libraries have theirs.
    env.update(PYTHONDONTWRITEBYTECODE="1", PYTHONUNBUFFERED="1")
    if model:
        env["GATE_MODEL"] = model
    return env
