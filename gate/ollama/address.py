"""Where an Ollama server is, and how to reach it."""

import ipaddress
import re
from functools import cache
from urllib.parse import urlsplit

from gate.errors import BadInput
from gate.store.records import Record

_OLLAMA_PORT = 11434
_SCHEME_PORTS = {"http": 80, "https": 443}
# A server told to listen everywhere is reached on loopback.
EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Server(Record):
    url: str
    version: str
    # Server settings that shape output. Known only for a server that the gate started.
    settings: dict[str, str] = {}
    # How many requests it answers at once, where that is known.
    slots: int | None = None
    # An API that is not Ollama.
    hosted: bool = False


def normalise_url(text: str) -> str:
    """Read an address as Ollama reads OLLAMA_HOST: `host` means port 11434, `http://host` port 80."""
    address = text.strip().strip("\"'")
    has_scheme = "://" in address
    if ":" in address and _ip(address):
        address = f"[{address}]"
    try:
        parts = urlsplit(address if has_scheme else f"http://{address}")
        port = parts.port
    except ValueError as error:
        raise _not_an_address(text) from error
    # An @ past the host means that a password holds a character that has to be percent-encoded.
    if (
        parts.scheme not in _SCHEME_PORTS
        or " " in parts.netloc
        or address.count("@") > parts.netloc.count("@")
    ):
        raise _not_an_address(text)
    if port is None:
        port = _SCHEME_PORTS[parts.scheme] if has_scheme else _OLLAMA_PORT
    host = parts.hostname or "0.0.0.0"
    host = EVERYWHERE.get(host, host)
    if ":" in host:
        host = f"[{host}]"
    login, at, _ = parts.netloc.rpartition("@")
    return f"{parts.scheme}://{login}{at}{host}:{port}{parts.path.rstrip('/')}"


def shown(url: str) -> str:
    """The address without its password, for messages."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def without_logins(text: str) -> str:
    """For text that may quote an address, even a malformed one."""
    return re.sub(r"(?s)(//|^(?!.*//)).*@", r"\1", text)


@cache
def proxy_for(url: str) -> str | None:
    """What HTTPS_PROXY, HTTP_PROXY and NO_PROXY say about reaching `url`."""
    # HTTP_PROXY names another machine, whose loopback is not ours.
    if is_loopback(url):
        return None
    import requests

    proxy = requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url))
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy or None


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    ip = _ip(host)
    return ip.is_loopback if ip else host == "localhost"


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _not_an_address(text: str) -> BadInput:
    return BadInput(
        f"{without_logins(text)!r} is not the address of an Ollama server. "
        "Write it like http://localhost:11434."
    )
