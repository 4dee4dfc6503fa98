"""The environment that an agent runs in."""

from collections.abc import Mapping

# The job's credentials, and the files through which a step can rewrite later steps.
_WITHHELD = (
    *("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY"),
)
_WITHHELD_PREFIXES = ("ACTIONS_", "INPUT_")


def agent_environment(inherited: Mapping[str, str], proxy: str, model: str | None) -> dict[str, str]:
    env = {k: v for k, v in inherited.items() if k not in _WITHHELD and not k.startswith(_WITHHELD_PREFIXES)}
    env.update(OLLAMA_HOST=proxy, OPENAI_BASE_URL=f"{proxy}/v1", OPENAI_API_BASE=f"{proxy}/v1")
    # OpenAI's clients refuse to start without a key. Ollama ignores it.
    env["OPENAI_API_KEY"] = env.get("OPENAI_API_KEY") or "ollama"
    direct = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
    env.update(NO_PROXY=direct, no_proxy=direct)
    # Python takes a .pyc for current if the size and the second match, which a quick edit can do.
    env.update(PYTHONDONTWRITEBYTECODE="1", PYTHONUNBUFFERED="1")
    if model:
        env["GATE_MODEL"] = model
    return env
