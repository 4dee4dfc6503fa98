"""The address that `gate record` listens on."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from gate.errors import BadInput
from gate.serving.address import EVERYWHERE, normalise_url


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=_family(host))
    except OSError as error:
        raise BadInput(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from None


def address_of(listening: socket.socket) -> str:
    host, port = listening.getsockname()[:2]
    return normalise_url(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")


def leads_to(url: str, host: str, port: int) -> bool:
    """Whether a server that listens on `host` and `port` would get what is sent to `url`."""
    parts = urlsplit(normalise_url(url))
    if parts.port != port:
        return False
    own = _addresses(host or "0.0.0.0")
    return any(
        target in own or any(each.is_unspecified and _is_ours(target, each) for each in own)
        for found in _addresses(parts.hostname or "")
        for target in [ip_address(EVERYWHERE.get(str(found), found))]
    )


def _addresses(host: str) -> set[IPv4Address | IPv6Address]:
    try:
        found = {ip_address(info[4][0]) for info in socket.getaddrinfo(host, None)}
    except (OSError, UnicodeError):
        return set()
    return {getattr(ip, "ipv4_mapped", None) or ip for ip in found}


def _is_ours(ip: IPv4Address | IPv6Address, like: IPv4Address | IPv6Address) -> bool:
    """Only this machine's own addresses can be bound."""
    with suppress(OSError), socket.socket(_family(str(like))) as probe:
        probe.bind((str(ip), 0))
        return True
    return False


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET
