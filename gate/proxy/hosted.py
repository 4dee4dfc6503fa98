"""A hosted OpenAI-compatible API: which requests are meant for it, and what goes with them."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from gate.errors import BadInput
from gate.ollama.address import Server

# Headers that choose what an API does with a request.
_SHAPE_OUTPUT = ("anthropic-beta", "anthropic-version", "openai-beta")


@dataclass(frozen=True)
class Host:
    server: Server
    # A hosted model can change behind its name, so only the user can say that its address will do.
    cached: bool
    # Whether the agent's Anthropic client would call this host anyway. If not, its key must not go there.
    anthropic: bool

    def takes(self, path: str, headers: Mapping[str, str]) -> bool:
        from_anthropic_client = path.startswith("/v1/messages") or "anthropic-version" in headers
        return path.startswith("/v1/") and (self.anthropic or not from_anthropic_client)

    def identity(self, headers: Mapping[str, str]) -> str:
        shaping = sorted(f"{k.lower()}: {v}" for k, v in headers.items() if k.lower() in _SHAPE_OUTPUT)
        return "\n".join([self.server.url, *shaping])


def read_host(url: str, cached: bool, environ: Mapping[str, str]) -> Host:
    advice = "Write it like https://api.openai.com/v1, and put the key in OPENAI_API_KEY."
    try:
        parts = urlsplit(url.strip().strip("\"'"))
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in parts.netloc or parts.query or parts.fragment:
        raise BadInput(
            f"--openai-url and --judge-url take an http or https address with no password or query. {advice}"
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    anthropic = environ.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"
    address = parts._replace(path=path).geturl()
    return Host(
        Server(url=address, version="hosted", hosted=True),
        cached,
        f"{anthropic}/".startswith(f"{parts.scheme}://{parts.netloc}/"),
    )
