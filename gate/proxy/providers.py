"""The makers of hosted models, and the variables that their clients read."""

import re
from dataclasses import dataclass

# Clients refuse to start without a key. Ollama ignores it.
PLACEHOLDER_KEY = "ollama"


@dataclass(frozen=True)
class Provider:
    # None where each customer has an address of their own.
    url: str | None
    # The variables that give a client another address, each with the end of `url` that it leaves out.
    addresses: dict[str, str]
    # The first is the one that the workflow sets.
    keys: tuple[str, ...]
    models: str


PROVIDERS = {
    "openai": Provider(
        "https://api.openai.com/v1",
        {"OPENAI_BASE_URL": "", "OPENAI_API_BASE": ""},
        ("OPENAI_API_KEY",),
        # Ollama's own gpt-oss is not among them.
        r"gpt-\d|chatgpt|o\d(-|$)|text-embedding-",
    ),
    "anthropic": Provider(
        "https://api.anthropic.com/v1",
        dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"), "/v1"),
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "claude",
    ),
    "azure": Provider(
        None,
        {"AZURE_OPENAI_ENDPOINT": "", "AZURE_API_BASE": ""},
        ("AZURE_OPENAI_API_KEY", "AZURE_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        "(?!)",
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta",
        {"GOOGLE_GEMINI_BASE_URL": "/v1beta", "GEMINI_API_BASE": ""},
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "gemini-",
    ),
}
# As in gpt-4o-2024-08-06, claude-sonnet-4-5-20250929, gpt-4-0613 and gemini-2.0-flash-001.
_SNAPSHOT = re.compile(
    r"[-@]20\d\d-?[01]\d-?[0-3]\d(-v\d:\d)?$|^gpt-.*-[01]\d[0-3]\d(-preview)?$|gemini-.*-00\d$"
)


def maker_of(model: str) -> str | None:
    bare = re.sub(r"^[\w-]+[/:](?=[a-z])", "", model)
    return next((name for name, provider in PROVIDERS.items() if re.match(provider.models, bare)), None)


def is_snapshot(model: str) -> bool:
    """Whether its maker promises that the name always stands for the same model."""
    return _SNAPSHOT.search(model) is not None
