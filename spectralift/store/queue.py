"""Tasks on RQ's queues, and the leases that tell a running task from a lost one.

A job is done in tasks. RQ carries a task to a worker, but whether it still has to run is recorded here: RQ
forgets a task whose worker dies just after taking it. A task that is neither on a queue nor leased is lost,
and is put back. A task that arrives twice does no harm, since only one worker gets its lease.
"""

import secrets
from typing import Any, NamedTuple

from redis import Redis
from redis.client import Pipeline
from rq import Queue, Worker
from rq.command import PUBSUB_CHANNEL_TEMPLATE
from rq.serializers import JSONSerializer

from spectralift.settings import Settings

SMALL, STRIPS, TRAINING = LANES = ("spectralift-small", "spectralift-strips", "spectralift-training")
_LANE_OF_STEP = {"whole": SMALL, "commit": SMALL, "plan": STRIPS, "train": TRAINING}

_RENEW = """
if redis.call('hexists', KEYS[1], ARGV[1]) == 0 or (redis.call('get', KEYS[2]) or ARGV[2]) ~= ARGV[2] then
    return 0
end
redis.call('set', KEYS[2], ARGV[2], 'ex', ARGV[3])
return 1
"""


def redis_key(*parts: str) -> str:
    return ":".join(("spectralift", *parts))


class Task(NamedTuple):
    job: str
    step: str
    """`train`, `whole`, `plan`, a strip's number, or `commit`."""

    @property
    def lease(self) -> str:
        return redis_key("lease", self.job, self.step)


def pending_key(job: str) -> str:
    """A hash of the job's unfinished steps, each with the number of times that it was started."""
    return redis_key("job", job, "tasks")


class TaskQueue:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._lease_seconds = settings.lease_seconds
        self._redis: Any = redis
        self.lanes = {
            lane: Queue(lane, redis, default_timeout=settings.task_seconds, serializer=JSONSerializer)
            for lane in LANES
        }

    def push(self, pipe: Pipeline, task: Task) -> None:
        """Add a task as part of the caller's transaction."""
        pipe.hset(pending_key(task.job), task.step, "0")
        self._enqueue(pipe, task, first=False)

    def _enqueue(self, pipe: Pipeline, task: Task, first: bool) -> None:
        self.lanes[_LANE_OF_STEP.get(task.step, STRIPS)].enqueue_call(
            "spectralift_worker.tasks.run",
            args=task,
            job_id=f"{task.job}-{task.step}-{secrets.token_hex(4)}",
            result_ttl=0,
            failure_ttl=60,
            at_front=first,
            pipeline=pipe,
        )

    def hold(self, task: Task, holder: str) -> bool:
        """Take or renew a lease. False if another holds it, or the task need no longer run."""
        keys = (pending_key(task.job), task.lease)
        return bool(self._redis.eval(_RENEW, 2, *keys, task.step, holder, self._lease_seconds))

    def give_back(self, task: Task, holder: str) -> None:
        """Enqueue a task again if its holder left it unfinished."""
        if self.hold(task, holder):
            with self._redis.pipeline() as pipe:
                self._enqueue(pipe, task, first=True)
                pipe.delete(task.lease)
                pipe.execute()

    def excuse(self, task: Task, pause_seconds: int = 0) -> None:
        """Do not count an attempt that ended through no fault of the task. A pause delays the next one."""

        def refund(pipe: Any) -> None:
            if pipe.hexists(pending_key(task.job), task.step):
                pipe.multi()
                pipe.hincrby(pending_key(task.job), task.step, -1)
                if pause_seconds:
                    pipe.set(task.lease, "paused", ex=pause_seconds)

        self._redis.transaction(refund, pending_key(task.job))

    def waiting(self) -> dict[str, set[Task]]:
        """The tasks on each lane. Those of cancelled jobs stay until a worker drops them."""
        return {
            lane: {Task(*name.split("-")[:2]) for name in queue.get_job_ids()}
            for lane, queue in self.lanes.items()
        }

    def rescue(self, jobs: list[str]) -> list[Task]:
        """Put back the lost tasks of these jobs."""
        with self._redis.pipeline(transaction=False) as pipe:
            for job in jobs:
                pipe.hkeys(pending_key(job))
            pending = {
                Task(job, s.decode()) for job, steps in zip(jobs, pipe.execute(), strict=True) for s in steps
            }
        lost = []
        for task in sorted(pending.difference(*self.waiting().values()), reverse=True):
            if self.hold(task, "rescue"):
                self.give_back(task, "rescue")
                lost.append(task)
        return lost

    def worker_prefix(self) -> str:
        """What workers' names start with. It has the database's number, since channels are server-wide."""
        return f"spectralift-{self._redis.get_connection_kwargs().get('db', 0)}-"

    def live_workers(self) -> int:
        """A worker subscribes once it is warm, and the server drops the subscription when it dies."""
        channels = self._redis.pubsub_channels(PUBSUB_CHANNEL_TEMPLATE % f"{self.worker_prefix()}large-*")
        keys = [Worker.redis_worker_namespace_prefix + name.decode().rpartition(":")[2] for name in channels]
        return self._redis.exists(*keys) if keys else 0
