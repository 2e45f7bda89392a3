"""Deleting things, clearing what crashes leave behind, and the operator's retention."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from redis import RedisError
from starlette.concurrency import run_in_threadpool

from spectralift.errors import SpectraliftError
from spectralift.store.catalog import Catalog
from spectralift.store.disk import clear_abandoned, is_full, keep_ballast
from spectralift.store.errors import Conflict, NotFound
from spectralift.store.queue import redis_key
from spectralift.store.records import id_prefix
from spectralift_service.context import Parts

log = logging.getLogger(__name__)
_EXPORT_SECONDS = 3600
_LABEL_SECONDS = 300
_RESTART_SECONDS = 10


def delete(context: Parts, catalog: Catalog[Any], owner: str, id: str) -> None:
    """Delete a cube or a pair, unless a job needs it."""
    if not catalog.exists(owner, id):
        raise catalog.missing()
    make_room_to_delete(context)
    with context.stores.jobs.deleting(id):
        catalog.delete(owner, id)
    for path in context.exports.glob(f"{id}-*"):
        path.unlink(missing_ok=True)


def make_room_to_delete(context: Parts) -> None:
    """A queue server ends when it cannot write its log. Give it the ballast's room, and time to come back."""
    if is_full(context.settings.data_dir):
        context.ballast.unlink(missing_ok=True)
        deadline = time.monotonic() + _RESTART_SECONDS
        while time.monotonic() < deadline:
            with suppress(RedisError):
                context.stores.redis.set(redis_key("probe"), 1, ex=1)
                return
            time.sleep(0.1)


async def keep_house(context: Parts) -> None:
    """Any number of API processes may do this at once."""
    often = min(10, context.settings.leftover_seconds / 4)
    chores = {_clear_local_files: often, _clear_store: often, _learn_labels: _LABEL_SECONDS}
    if context.settings.retention_days:
        chores[_expire] = often
    await asyncio.gather(*(_repeat(chore, context, seconds) for chore, seconds in chores.items()))


async def _repeat(chore: Callable[[Parts], None], context: Parts, seconds: float) -> None:
    while True:
        try:
            await run_in_threadpool(chore, context)
        except (SpectraliftError, RedisError, OSError) as error:
            log.warning("housekeeping will be tried again: %s", error)
        except Exception:
            log.exception("housekeeping failed")
        await asyncio.sleep(seconds)


def _learn_labels(context: Parts) -> None:
    """Read new records ahead of the search that would have to."""
    stores = context.stores
    for catalog in (stores.cubes, stores.registry):
        for owner in catalog.owners():
            catalog.refresh(owner)
    for owner in stores.jobs.owners():
        stores.jobs.labels(owner)


def _clear_local_files(context: Parts) -> None:
    clear_abandoned(context.scratch)
    keep_ballast(context.ballast)
    for path in context.exports.glob("*"):
        with suppress(FileNotFoundError):
            # Each download makes a link to the file, which sets this time.
            if time.time() - path.stat().st_ctime > _EXPORT_SECONDS:
                path.unlink()


def _clear_store(context: Parts) -> None:
    stores = context.stores
    stores.objects.clear_abandoned()
    stores.jobs.rescue(context.settings.retry_seconds)
    stores.jobs.clear_strays(stores.cubes.settle)
    for catalog in (stores.cubes, stores.registry):
        catalog.sweep(context.settings.leftover_seconds, lambda job: job in stores.jobs.active())


def _expire(context: Parts) -> None:
    stores = context.stores
    oldest = id_prefix(time.time() - 86400 * (context.settings.retention_days or 0))
    for owner, id in stores.cubes.everything():
        if id < oldest:
            with suppress(Conflict, NotFound):
                delete(context, stores.cubes, owner, id)
    for job in stores.jobs.older_than(oldest):
        if job.ended:
            stores.jobs.delete(job.owner, job.id)
