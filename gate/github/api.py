"""One call to GitHub's API, with its failures sorted into those worth a retry and the rest."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import requests

from gate.text import quote

# GitHub itself gives up on a request after 10 seconds.
TIMEOUT_SECONDS = 15
# What GitHub asks of a throttled client when it names no time.
THROTTLE_SECONDS = 60
# 10,000 comments; only a broken server pages on past that.
MAX_PAGES = 100


class Refused(Exception):
    """Asking again would get the same answer."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Unavailable(Exception):
    """Asking again may work, after `wait` seconds. A write may have gone through all the same."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


class Api(requests.Session):
    def __init__(self, url: str, token: str) -> None:
        super().__init__()
        self.url = url
        # No API version is named: a pinned action outlives any, and a retired one is answered with 410.
        self.headers.update({"Accept": "application/vnd.github+json", "User-Agent": "agent-regression-gate"})

        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = f"Bearer {token}"
            return request

        # A plain header would lose to an entry in ~/.netrc.
        self.auth = sign

    def call(self, method: str, path: str, body: object = None) -> requests.Response:
        # Enterprise Server has REST at /api/v3 and GraphQL at /api/graphql.
        root = self.url.removesuffix("/v3") if path == "/graphql" else self.url
        try:
            response = self.request(method, root + path, json=body, timeout=TIMEOUT_SECONDS)
        except requests.RequestException as error:
            raise Unavailable(f"no answer from {self.url} ({type(error).__name__})") from error
        if response.ok:
            return response
        reason = f"GitHub answered {response.status_code} {response.reason}"
        if (wait := _throttle(response)) is not None:
            raise Unavailable(f"{reason}, a rate limit", wait)
        if response.status_code >= 500:
            raise Unavailable(reason)
        # A locked conversation and a lack of permission differ only in this.
        with suppress(ValueError, LookupError, TypeError):
            reason += f", {quote(response.json()['message'])}"
        raise Refused(response.status_code, reason)

    def pages(self, path: str, **query: str) -> Iterator[Any]:
        # Pages go by number, so the token is never sent to an address that a response names.
        for page in range(1, MAX_PAGES + 1):
            response = self.call("GET", f"{path}?{urlencode({**query, 'per_page': 100, 'page': page})}")
            yield from response.json()
            if "next" not in response.links:
                return


def _throttle(response: requests.Response) -> float | None:
    """The seconds to wait if this is a rate limit, which can share its 403 with a lack of permission."""
    if response.status_code not in (403, 429):
        return None
    after, reset = response.headers.get("retry-after", ""), response.headers.get("x-ratelimit-reset", "")
    if after.isdecimal():
        return int(after)
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return int(reset) - time.time()
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return THROTTLE_SECONDS
    return None
