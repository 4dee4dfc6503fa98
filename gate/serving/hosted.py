"""A hosted OpenAI-compatible API: which requests are meant for it, and what goes with them."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from gate.errors import BadInput
from gate.records.serving import Server

# These describe the connection to the proxy, not the request.
_NOT_FORWARDED = (
    *("host", "connection", "keep-alive", "te", "trailer", "upgrade", "expect", "transfer-encoding"),
    *("content-length", "content-encoding", "accept-encoding", "proxy-authorization", "proxy-connection"),
)


@dataclass(frozen=True)
class Host:
    server: Server
    cached: bool
    # Whether the agent's Anthropic client would call this host anyway. If not, its key must not go there.
    anthropic: bool

    def takes(self, path: str, headers: Mapping[str, str]) -> bool:
        from_anthropic_client = path.startswith("/v1/messages") or "anthropic-version" in headers
        return path.startswith("/v1/") and (self.anthropic or not from_anthropic_client)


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


def forwarded(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in _NOT_FORWARDED}
