"""Opens what answers a run's model calls."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from gate.pipeline.catalog import Catalog
from gate.pipeline.console import secrets
from gate.records.settings import Settings
from gate.serving.backend import Backend
from gate.serving.cache import ReplyCache
from gate.serving.hosted import read_host
from gate.store.config import home


@asynccontextmanager
async def open_backend(
    settings: Settings, catalog: Catalog, notes: list[str], timed: bool = False
) -> AsyncIterator[Backend]:
    cache = None if settings.no_cache else ReplyCache(settings.cache_dir or home() / "replies", secrets())
    host = read_host(settings.openai_url, settings.cache_hosted, os.environ) if settings.openai_url else None
    backend = Backend(catalog, cache, settings.jobs, settings.timeout, host, timed)
    try:
        yield backend
    finally:
        await backend.close()
        notes += backend.notes
        if cache:
            cache.trim(settings.cache_size * 1e6)
        if cache and cache.trouble:
            notes.append(cache.trouble)
        if backend.misses and backend.misses.note:
            notes.append(backend.misses.note)
