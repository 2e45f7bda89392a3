"""The calls that ended jobs still owe to their webhooks. They are kept in Redis, and so outlive a restart."""

import time
from typing import Any, NamedTuple

from pydantic_core import to_json
from redis import Redis

from spectralift.store.queue import redis_key
from spectralift.store.records import JobRecord

PAUSES = (1, 2, 5, 10, 30, 60, 300, 1800, 7200, 18000, 36000, 36000)
"""The seconds between attempts: more than a day in all."""
_DUE = redis_key("webhooks")
_TAKE = """
local ids = redis.call('zrangebyscore', KEYS[1], '-inf', ARGV[1], 'limit', 0, ARGV[3])
for _, id in ipairs(ids) do redis.call('zadd', KEYS[1], ARGV[2], id) end
return ids
"""


class Call(NamedTuple):
    job: str
    owner: str
    url: str
    body: str


def _key(job: str) -> str:
    """The address is kept apart from the job's record, since it may hold a secret."""
    return redis_key("webhook", job)


class Webhooks:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis

    def register(self, pipe: Any, job: JobRecord, url: str) -> None:
        pipe.hset(_key(job.id), mapping={"owner": job.owner, "url": url})

    def schedule(self, pipe: Any, job: JobRecord) -> None:
        """As part of the transaction that ends the job."""
        record = job.model_dump(mode="json", include=set(JobRecord.model_fields))
        event = {"type": f"job.{job.state}", "timestamp": job.timings.finished, "data": record}
        pipe.hset(_key(job.id), "body", to_json(event)).zadd(_DUE, {job.id: 0})

    def take(self, count: int, seconds: float) -> list[Call]:
        """Calls that are due. Unless it is told how they went, they are due again after `seconds`."""
        now, calls = time.time(), []
        for job in map(bytes.decode, self._redis.eval(_TAKE, 1, _DUE, now, now + seconds, count)):
            fields = self._redis.hmget(_key(job), Call._fields[1:])
            if None in fields:
                self.forget(job)
            else:
                calls.append(Call(job, *map(bytes.decode, fields)))
        return calls

    def postpone(self, job: str) -> None:
        failures = self._redis.hincrby(_key(job), "failures")
        if failures > len(PAUSES):
            self.forget(job)
        else:
            self._redis.zadd(_DUE, {job: time.time() + PAUSES[failures - 1]})

    def forget(self, job: str) -> None:
        self._redis.pipeline().delete(_key(job)).zrem(_DUE, job).execute()
