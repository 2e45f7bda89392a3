"""Deleting things, clearing what crashes leave behind, and the operator's retention."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import Any

from redis import RedisError
from starlette.concurrency import run_in_threadpool

from spectralift.errors import SpectraliftError
from spectralift.store.catalog import Catalog
from spectralift.store.disk import clear_abandoned
from spectralift.store.errors import Conflict
from spectralift.store.records import id_prefix
from spectralift_service.context import Parts

log = logging.getLogger(__name__)
_EXPORT_SECONDS = 3600


def delete(context: Parts, catalog: Catalog[Any], owner: str, id: str) -> None:
    """Delete a cube or a pair, unless a job needs it."""
    with context.stores.jobs.deleting(id):
        catalog.delete(owner, id)
    for path in context.exports.glob(f"{id}-*"):
        path.unlink(missing_ok=True)


async def keep_house(context: Parts) -> None:
    """Any number of API processes may do this at once."""
    chores = [_clear_local_files, _clear_store]
    if context.settings.retention_days:
        chores.append(_expire)
    while True:
        for chore in chores:
            try:
                await run_in_threadpool(chore, context)
            except (SpectraliftError, RedisError, OSError) as error:
                log.warning("housekeeping will be tried again: %s", error)
            except Exception:
                log.exception("housekeeping failed")
        await asyncio.sleep(min(10, context.settings.leftover_seconds))


def _clear_local_files(context: Parts) -> None:
    clear_abandoned(context.scratch)
    for path in context.exports.glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _EXPORT_SECONDS:
                path.unlink()


def _clear_store(context: Parts) -> None:
    stores = context.stores
    stores.objects.clear_abandoned()
    for catalog in (stores.cubes, stores.registry):
        catalog.sweep(context.settings.leftover_seconds, lambda job: job in stores.jobs.active())


def _expire(context: Parts) -> None:
    stores = context.stores
    oldest = id_prefix(time.time() - 86400 * (context.settings.retention_days or 0))
    for owner, id in stores.cubes.everything():
        if id < oldest:
            with suppress(Conflict):
                delete(context, stores.cubes, owner, id)
    for job in stores.jobs.older_than(oldest):
        if job.ended:
            stores.jobs.delete(job)
