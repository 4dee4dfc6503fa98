"""Ollama's API for managing models, through its own client."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx
import ollama
from tqdm import tqdm

from gate.errors import BadInput, GateError, Outage
from gate.ollama.address import Server, is_loopback, shown
from gate.ollama.sources import full_name
from gate.text import clip

# Converting a large model reports nothing for many minutes.
_QUICK, _SLOW = httpx.Timeout(60, connect=5), httpx.Timeout(3600, connect=30)
_NO_SUCH_ROUTE = (404, 405, 501)
_USERS_FAULT = (
    "file does not exist",
    "invalid model name",
    "model not found",
    "unsupported",
    "unknown type",
    "only supported",
    "template error",
)


class _Client(ollama.Client):
    def ask(self, method: str, route: str, **options: Any) -> Any:
        """For what the typed methods leave out: the version, a cloud model's host, a model's renderer."""
        return self._request(dict, method, f"/api/{route}", **options)


def version(url: str) -> str | None:
    """None when no server is up."""
    try:
        return str(_client(url).ask("GET", "version", timeout=httpx.Timeout(10, connect=2))["version"])
    except (httpx.HTTPError, ConnectionError):
        return None
    except ollama.ResponseError as error:
        # 501 is how a minimal server says that it lacks the route.
        return None if error.status_code >= 500 and error.status_code != 501 else "unknown"
    except (ValueError, KeyError, TypeError):
        return "unknown"


def digests(server: Server) -> dict[str, str | None] | None:
    """Each model's digest by full name, or None from a server that does not list its models."""
    listing = {}
    with _calling(server, "list the models", optional=True) as client:
        listing = client.ask("GET", "tags", timeout=_QUICK)
    if "models" not in listing:
        return None
    found: dict[str, set[str]] = {}
    for entry in listing["models"] or []:
        name = full_name(entry.get("name") or entry.get("model", ""))
        # A cloud model's digest is that of a pointer, and the model behind it can change.
        found.setdefault(name, set()).add("" if entry.get("remote_host") else entry.get("digest") or "")
    return {name: _as_one(sorted(each)) for name, each in found.items()}


def _as_one(digests: list[str]) -> str | None:
    """A name may be listed once for each engine, in any order. Any of them may be the one that runs."""
    if not all(digests):
        return None
    return digests[0] if len(digests) == 1 else hashlib.sha256(" ".join(digests).encode()).hexdigest()


def show(server: Server, name: str) -> dict[str, Any]:
    """Empty when the server does not say."""
    with _calling(server, f"describe {name}", optional=True) as client, suppress(ollama.ResponseError):
        return dict(client.ask("POST", "show", json={"model": name}, timeout=_QUICK))
    return {}


def pull(server: Server, name: str) -> None:
    with _calling(server, f"pull {name}") as client:
        _follow(client.pull(name, stream=True), f"pull {name}")


def create(server: Server, name: str, fields: dict[str, Any]) -> None:
    with _calling(server, f"create {name}") as client:
        _follow(client.ask("POST", "create", json={"model": name, **fields}, stream=True), f"create {name}")


def delete(server: Server, name: str) -> None:
    with _calling(server, f"delete {name}", optional=True) as client:
        client.delete(name)


def upload(server: Server, path: Path, digest: str) -> None:
    with _calling(server, f"upload {path.name}") as client:
        try:
            client.ask("HEAD", f"blobs/{digest}")
        except ollama.ResponseError:
            client.create_blob(path)
        except ValueError:
            # The server has it, and says so with no body.
            return


def _follow(events: Iterator[Any], action: str) -> None:
    """Shows a streamed job's progress. It answers 200 even when it fails, so only its last word counts."""
    layers: dict[str, tuple[int, int]] = {}
    with tqdm(desc=action, unit="B", unit_scale=True, disable=None, leave=False) as bar:
        for event in events:
            if event.get("status") == "success":
                return
            if event.get("total"):
                layers[event.get("digest")] = (event.get("completed") or 0, event["total"])
                completed, bar.total = map(sum, zip(*layers.values(), strict=True))
                bar.update(completed - bar.n)
    raise _failure(action, "the server stopped before it was done")


@cache
def _client(url: str) -> _Client:
    login = urlsplit(url)

    def authorise(request: httpx.Request) -> httpx.Request:
        # The library would send OLLAMA_API_KEY, which is for ollama.com, to any server.
        request.headers.pop("Authorization", None)
        return request

    auth = (unquote(login.username), unquote(login.password or "")) if login.username else authorise
    return _Client(shown(url), auth=auth, timeout=_SLOW, trust_env=not is_loopback(url))


@contextmanager
def _calling(server: Server, action: str, optional: bool = False) -> Iterator[_Client]:
    """A server may lack the route of an `optional` call, or answer it with something else."""
    try:
        yield _client(server.url)
    except ollama.ResponseError as error:
        if not (optional and error.status_code in _NO_SUCH_ROUTE):
            status = f"HTTP {error.status_code}: " * (error.status_code > 0)
            raise _failure(action, status + clip(error.error, 500), error.status_code) from None
    except (httpx.HTTPError, ConnectionError) as error:
        raise Outage(
            f"Lost Ollama at {shown(server.url)} while it was to {action} ({type(error).__name__}). "
            "Check that it is running and has memory and disk space, then run again."
        ) from error
    except (ValueError, TypeError, AttributeError):
        if not optional:
            raise _failure(action, "the server stopped before it was done") from None


def _failure(action: str, reason: str, status: int = 200) -> GateError:
    if status == 400 or any(sign in reason.lower() for sign in _USERS_FAULT):
        return BadInput(f"Ollama could not {action}: {reason}. Check the model's name and files.")
    return Outage(
        f"Ollama could not {action}: {reason}. Check the name, the network and the disk, then run again."
    )
