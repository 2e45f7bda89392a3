"""Tasks on RQ's queues, and the leases that tell a running task from a lost one.

A job is done in tasks. RQ carries a task to a worker, but whether it still has to run is recorded here: RQ
forgets a task whose worker dies just after taking it. A task that is neither on a queue nor leased is lost,
and is put back. A task that arrives twice does no harm, since only one worker gets its lease.

Each owner has a queue of their own in each lane. A worker serves them side by side.
"""

import random
import secrets
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from redis import Redis
from redis.client import Pipeline
from rq import Queue
from rq.command import PUBSUB_CHANNEL_TEMPLATE
from rq.job import Job
from rq.serializers import JSONSerializer

from spectralift.settings import Settings
from spectralift.store.records import JobRecord

Role = Literal["small", "large"]
"""A worker has processes of each role."""
LANES_OF_ROLE: dict[Role, tuple[str, ...]] = {"small": ("small",), "large": ("strips", "training")}
_ROLE_OF_LANE = {lane: role for role, lanes in LANES_OF_ROLE.items() for lane in lanes}

_TAKE = """
local id = redis.call('lpop', KEYS[1])
if redis.call('exists', KEYS[1]) == 0 then redis.call('srem', KEYS[2], ARGV[1]) end
return id
"""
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


def _lane(task: Task, job: JobRecord) -> str:
    if task.step == "train":
        return "training"
    # A commit is quick, unless it has to score the whole result against a reference.
    quick = task.step == "whole" or (task.step == "commit" and not job.request.get("reference"))
    return "small" if quick else "strips"


def wake_channel(role: Role) -> str:
    """Gets a message whenever there is a new task for processes of a role."""
    return redis_key("work", role)


class TaskQueue:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._lease_seconds, self._task_seconds = settings.lease_seconds, settings.task_seconds
        self._redis: Any = redis
        self._queues: dict[str, Queue] = {}

    def named(self, name: str) -> Queue:
        """`spectralift-<lane>-<owner>`. Each is kept, since a new one asks for the server's version."""
        if name not in self._queues:
            self._queues[name] = Queue(name, self._redis, self._task_seconds, serializer=JSONSerializer)
        return self._queues[name]

    def push(self, pipe: Pipeline, task: Task, job: JobRecord) -> None:
        """Add a task as part of the caller's transaction."""
        pipe.hset(pending_key(task.job), task.step, "0")
        self._enqueue(pipe, task, job, first=False)

    def _enqueue(self, pipe: Pipeline, task: Task, job: JobRecord, first: bool) -> None:
        lane = _lane(task, job)
        queue, role = self.named(f"spectralift-{lane}-{job.owner}"), _ROLE_OF_LANE[lane]
        queue.enqueue_call(
            "spectralift_worker.tasks.run",
            args=task,
            job_id=f"{task.job}-{task.step}-{secrets.token_hex(4)}",
            result_ttl=0,
            failure_ttl=60,
            at_front=first,
            pipeline=pipe,
        )
        pipe.sadd(redis_key("waiting", role), queue.name)
        pipe.publish(wake_channel(role), "")

    def with_tasks(self, role: Role) -> list[Queue]:
        """The queues that hold tasks for a role, in an order that favours none."""
        queues = [self.named(name.decode()) for name in self._redis.smembers(redis_key("waiting", role))]
        return random.sample(queues, len(queues))

    def take(self, role: Role, queue: Queue) -> Job | None:
        """A queue's first task."""
        id = self._redis.eval(_TAKE, 2, queue.key, redis_key("waiting", role), queue.name)
        return queue.fetch_job(id.decode()) if id else None

    def hold(self, task: Task, holder: str) -> bool:
        """Take or renew a lease. False if another holds it, or the task need no longer run."""
        keys = (pending_key(task.job), task.lease)
        return bool(self._redis.eval(_RENEW, 2, *keys, task.step, holder, self._lease_seconds))

    def give_back(self, task: Task, job: JobRecord, holder: str) -> None:
        """Enqueue a task again if its holder left it unfinished."""
        if self.hold(task, holder):
            with self._redis.pipeline() as pipe:
                self._enqueue(pipe, task, job, first=True)
                pipe.delete(task.lease)
                pipe.execute()

    def excuse(self, task: Task, pause_seconds: float = 0) -> None:
        """Do not count an attempt that ended through no fault of the task. A pause delays the next one."""

        def refund(pipe: Any) -> None:
            if pipe.hexists(pending_key(task.job), task.step):
                pipe.multi()
                pipe.hincrby(pending_key(task.job), task.step, -1)
                if pause_seconds:
                    pipe.set(task.lease, "paused", px=int(1000 * pause_seconds))

        self._redis.transaction(refund, pending_key(task.job))

    def waiting(self) -> dict[str, set[Task]]:
        """The tasks on each lane. Those of cancelled jobs stay until a worker drops them."""
        waiting = {lane: set[Task]() for lane in _ROLE_OF_LANE}
        for queue in (queue for role in LANES_OF_ROLE for queue in self.with_tasks(role)):
            waiting[queue.name.split("-")[1]] |= {Task(*id.split("-")[:2]) for id in queue.get_job_ids()}
        return waiting

    def unqueued(self, jobs: Sequence[str]) -> Iterator[Task]:
        """The unfinished tasks of these jobs that are on no queue and have no lease."""
        with self._redis.pipeline(transaction=False) as pipe:
            for job in jobs:
                pipe.hkeys(pending_key(job))
            pending = {
                Task(job, s.decode()) for job, steps in zip(jobs, pipe.execute(), strict=True) for s in steps
            }
        for task in sorted(pending.difference(*self.waiting().values()), reverse=True):
            if not self._redis.exists(task.lease):
                yield task

    def process_name(self, role: Role, worker: str) -> str:
        return f"{self._prefix}{role}-{worker}-{secrets.token_hex(4)}"

    def show_life(self, name: str) -> None:
        """A process does this every second. It counts as silent a little before its lease would lapse."""
        self._redis.set(redis_key("alive", name), 1, px=800 * self._lease_seconds)

    def live_workers(self) -> dict[Role, int]:
        """How many workers have a process of each role that is connected and not silent.

        A process subscribes once it is warm, and the server drops the subscription when it dies.
        """
        channels = self._redis.pubsub_channels(PUBSUB_CHANNEL_TEMPLATE % f"{self._prefix}*")
        names = [channel.decode().rpartition(":")[2] for channel in channels]
        signs = self._redis.mget([redis_key("alive", name) for name in names]) if names else []
        live = {tuple(name.split("-")[2:4]) for name, sign in zip(names, signs, strict=True) if sign}
        return {role: sum(found == role for found, _ in live) for role in LANES_OF_ROLE}

    @property
    def _prefix(self) -> str:
        """Names have the database's number, since channels are server-wide."""
        return f"spectralift-{self._redis.get_connection_kwargs().get('db', 0)}-"
