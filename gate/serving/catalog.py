"""Ollama's API for managing models: list, show, pull, upload, create and delete."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests

from gate.errors import BadInput, GateError, Outage
from gate.records.serving import Server
from gate.serving.address import session_for, shown

_QUICK = (5, 60)
# Converting a large model reports nothing for many minutes.
_SLOW = (30, 3600)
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


def full_name(name: str) -> str:
    """The spelling under which two names for one model are equal."""
    name = re.sub(r"^(registry\.ollama\.ai/|ollama\.com/)?(library/)?", "", name.lower())
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def digests(server: Server) -> dict[str, str | None] | None:
    """Each model's digest by full name, or None from a server that does not list its models."""
    with _call(server, "GET", "tags") as reply:
        if not reply.ok and reply.status_code not in _NO_SUCH_ROUTE:
            raise _failure("list the models", _error_text(reply))
        listing = _json_object(reply)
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
    with _call(server, "POST", "show", json={"model": name}) as reply:
        return _json_object(reply)


def pull(server: Server, name: str) -> None:
    _follow(server, "pull", {"model": name}, f"pull {name}")


def create(server: Server, name: str, fields: dict[str, Any]) -> None:
    _follow(server, "create", {"model": name, **fields}, f"create {name}")


def delete(server: Server, name: str) -> None:
    with _call(server, "DELETE", "delete", json={"model": name}) as reply:
        if not reply.ok and reply.status_code not in _NO_SUCH_ROUTE:
            raise _failure(f"delete {name}", _error_text(reply))


def upload(server: Server, path: Path, digest: str) -> None:
    from tqdm import tqdm

    with _call(server, "HEAD", f"blobs/{digest}") as reply:
        if reply.ok:
            return
    with (
        path.open("rb") as file,
        tqdm.wrapattr(
            file, "read", total=os.fstat(file.fileno()).st_size, desc=path.name, disable=None, leave=False
        ) as counted,
    ):
        chunks = iter(lambda: counted.read(1 << 20), b"")
        with _call(server, "POST", f"blobs/{digest}", data=chunks, timeout=_SLOW) as reply:
            if not reply.ok:
                raise _failure(f"upload {path.name}", _error_text(reply))


def _follow(server: Server, route: str, body: dict[str, Any], action: str) -> None:
    """Show a streamed job's progress. It answers 200 even when it fails, so only its last word counts."""
    from tqdm import tqdm

    with (
        _call(server, "POST", route, json=body, stream=True, timeout=_SLOW) as reply,
        tqdm(desc=action, unit="B", unit_scale=True, disable=None, leave=False) as bar,
    ):
        if not reply.ok:
            raise _failure(action, _error_text(reply), reply.status_code)
        layers: dict[str, tuple[int, int]] = {}
        for line in filter(None, reply.iter_lines()):
            try:
                event = dict(json.loads(line))
            except (ValueError, TypeError):
                break
            if "error" in event:
                raise _failure(action, str(event["error"]))
            if event.get("status") == "success":
                return
            if event.get("total"):
                layers[event.get("digest", "")] = (event.get("completed", 0), event["total"])
                completed, bar.total = map(sum, zip(*layers.values(), strict=True))
                bar.update(completed - bar.n)
    raise _failure(action, "the server stopped before it was done")


@contextmanager
def _call(server: Server, method: str, route: str, **options: Any) -> Iterator[requests.Response]:
    options.setdefault("timeout", _QUICK)
    try:
        with (
            session_for(server.url) as session,
            session.request(method, f"{server.url}/api/{route}", **options) as reply,
        ):
            yield reply
    except requests.RequestException as error:
        raise Outage(
            f"Lost Ollama at {shown(server.url)} during /api/{route} ({type(error).__name__}). "
            "Check that it is running and has memory and disk space, then run again."
        ) from error


def _json_object(reply: requests.Response) -> dict[str, Any]:
    try:
        return dict(reply.json())
    except (ValueError, TypeError):
        return {}


def _error_text(reply: requests.Response) -> str:
    return str(_json_object(reply).get("error") or f"HTTP {reply.status_code}")


def _failure(action: str, reason: str, status: int = 200) -> GateError:
    if status == 400 or any(sign in reason.lower() for sign in _USERS_FAULT):
        return BadInput(f"Ollama could not {action}: {reason}. Check the model's name and files.")
    return Outage(
        f"Ollama could not {action}: {reason}. Check the name, the network and the disk, then run again."
    )
