"""Follow jobs as they change, over one subscription for the whole process."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import suppress

from redis import RedisError
from redis.asyncio import Redis
from starlette.concurrency import run_in_threadpool

from spectralift.store.jobs import EVENTS, StoredJob
from spectralift.store.stores import Stores, redis_url

_POLL_SECONDS = 1


class Watcher:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._waiting: defaultdict[str, set[asyncio.Event]] = defaultdict(set)

    async def listen(self) -> None:
        url = redis_url(self._stores.settings)
        while True:
            with suppress(RedisError):
                async with Redis.from_url(url, protocol=2) as redis, redis.pubsub() as subscription:
                    await subscription.subscribe(EVENTS)
                    while True:
                        message = await subscription.get_message(ignore_subscribe_messages=True, timeout=2)
                        for changed in self._waiting.get(message["data"].decode(), ()) if message else ():
                            changed.set()
            await asyncio.sleep(_POLL_SECONDS)

    async def wait(self, owner: str, id: str, seconds: float) -> StoredJob:
        """The job as soon as it has ended, or as it is when the time is up."""
        async for job in self.follow(owner, id, seconds):
            latest = job
        return latest

    async def follow(
        self, owner: str, id: str, seconds: float = float("inf")
    ) -> AsyncGenerator[StoredJob, None]:
        """The job now and after each change, until it ends or the time is up.

        It is also read every second, since messages are lost while the subscription is down.
        """
        clock, changed = asyncio.get_running_loop().time, asyncio.Event()
        deadline = clock() + seconds
        self._waiting[id].add(changed)
        try:
            while True:
                changed.clear()
                job = await run_in_threadpool(self._stores.jobs.get, owner, id)
                yield job
                if job.ended or clock() >= deadline:
                    return
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(_POLL_SECONDS, deadline - clock())):
                        await changed.wait()
        finally:
            self._waiting[id].discard(changed)
            if not self._waiting[id]:
                del self._waiting[id]
