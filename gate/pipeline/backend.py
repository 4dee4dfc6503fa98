"""Opens what answers a run's model calls."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from gate.pipeline.catalog import Catalog
from gate.records.settings import Settings
from gate.serving.backend import Backend
from gate.serving.cache import ReplyCache
from gate.store.config import home


@asynccontextmanager
async def open_backend(settings: Settings, catalog: Catalog, notes: list[str]) -> AsyncIterator[Backend]:
    cache = None if settings.no_cache else ReplyCache(settings.cache_dir or home() / "replies")
    backend = Backend(catalog, cache, settings.jobs, settings.timeout)
    try:
        yield backend
    finally:
        await backend.close()
        if cache and cache.trouble:
            notes.append(cache.trouble)
