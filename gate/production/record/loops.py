"""Tells whether an address leads back to `gate record` itself."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from gate.ollama.address import EVERYWHERE, normalise_url
from gate.proxy.listener import family_of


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
    with suppress(OSError), socket.socket(family_of(str(like))) as probe:
        probe.bind((str(ip), 0))
        return True
    return False
