"""The reply cache: one file for each answered model call."""

import contextlib
import hashlib
import json
import os
import re
import uuid
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gate.console import secrets
from gate.ollama.address import Server
from gate.trace.fields import objects

FORMAT = 1
_ENTRY = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{32})?")


@dataclass(frozen=True)
class Answer:
    """A response as the server sent it, and the time that the model spent on it."""

    status: int
    content_type: str
    body: bytes
    seconds: float
    retry_after: str | None = None
    # It had the server to itself, so its time is exact and not a share.
    alone: bool = True
    # As for a trace's `ModelCall`.
    choices: list[dict[str, Any]] | None = None


def cache_key(server: Server, digest: str, trial: object, path: str, body: dict[str, Any]) -> str:
    """Covers everything that can shape a reply. Key order is kept, because templates can show it."""
    parts = [FORMAT, server.version, sorted(server.settings.items()), digest, trial, path, comparable(body)]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def comparable(body: dict[str, Any]) -> dict[str, Any]:
    """The request without what differs between two that the model cannot tell apart."""
    request = {key: value for key, value in body.items() if key != "keep_alive"}
    ids: dict[str, int] = {}
    for key in ("messages", "input"):
        if key in request:
            request[key] = _number_ids(request[key], ids)
    return request


def _number_ids(items: Any, ids: dict[str, int]) -> Any:
    """Numbers the random ids of calls. An `id` among a call's arguments is content, and stays."""
    if objects(items) != items:
        return items
    numbered = []
    for item in items:
        copy = dict(item)
        # A reference stands for something that the server keeps, so its id is all of its content.
        for key, value in item.items() if item.get("type") != "item_reference" else ():
            if key in ("id", "tool_call_id", "call_id", "tool_use_id") and isinstance(value, str):
                copy[key] = ids.setdefault(value, len(ids))
            elif key == "tool_calls" or (key == "content" and "role" in item and item["role"] != "tool"):
                copy[key] = _number_ids(value, ids)
        numbered.append(copy)
    return numbered


class ReplyCache:
    def __init__(self, folder: Path) -> None:
        self._grown = False
        self._folder = folder
        # Why replies could not be saved. That costs time on the next run, and changes no verdict.
        self.trouble: str | None = None

    def get(self, key: str) -> Answer | None:
        path = self._path(key)
        try:
            # zlib's checksum makes a damaged entry a miss.
            head, _, body = zlib.decompress(path.read_bytes()).partition(b"\n")
            answer = Answer(body=body, **json.loads(head))
        except (OSError, zlib.error, ValueError, TypeError):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return answer

    def put(self, key: str, answer: Answer, text: str = "") -> None:
        """`text` is the reply put together, since a stream splits a secret over its chunks."""
        # Forks can read a repository's caches.
        if secrets().within(text + answer.body.decode(errors="replace")):
            return
        self._grown = True
        head = asdict(answer)
        del head["body"]
        path = self._path(key)
        draft = path.with_name(f"{key}.{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(zlib.compress(json.dumps(head).encode() + b"\n" + answer.body))
            draft.replace(path)
        except OSError as error:
            self.trouble = (
                f"Replies could not be saved in {self._folder}: {error.strerror}. "
                "Make room there, or name another folder with --cache-dir."
            )
            with contextlib.suppress(OSError):
                draft.unlink()

    @property
    def is_empty(self) -> bool:
        return not any(self._folder.glob("[0-9a-f][0-9a-f]"))

    def trim(self, most_bytes: float) -> None:
        """Removes the entries that were used least recently. Other files in the folder are not ours."""
        if not self._grown:
            return
        entries = []
        for path in self._folder.glob("[0-9a-f][0-9a-f]/*"):
            with contextlib.suppress(OSError):
                if _ENTRY.fullmatch(path.name):
                    status = path.stat()
                    entries.append((status.st_mtime, max(status.st_size, status.st_blocks * 512), path))
        kept = 0
        for _, size, path in sorted(entries, reverse=True):
            kept += size
            if kept > most_bytes:
                with contextlib.suppress(OSError):
                    path.unlink()

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / key
