"""Job records in Redis. Each change of state is one transaction, together with the tasks that it starts."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from pydantic import ValidationError
from redis import Redis

from spectralift.models import Model
from spectralift.progress import Progress
from spectralift.settings import Settings
from spectralift.store.errors import Conflict, NotFound, QueueFull, Unreadable
from spectralift.store.index import Index, Label, searchable
from spectralift.store.queue import Task, TaskQueue, pending_key, redis_key
from spectralift.store.records import (
    Failure,
    JobRecord,
    ReconstructionResult,
    State,
    TrainingResult,
    new_id,
    now,
)
from spectralift.store.webhooks import Webhooks

ATTEMPTS = 3
OUTDATED = Failure(
    code="outdated_job", detail="An earlier release of Spectralift left this job unfinished. Submit it again."
)
EVENTS = redis_key("events")
"""The channel that gets a job's id whenever its record changes."""
STATISTICS = redis_key("statistics")
"""A hash of counts over all workers, for the metrics route."""
BUCKETS = (0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000, float("inf"))
_ACTIVE = redis_key("active")
"""A hash of the jobs that have not ended, each with the bytes that it has yet to store."""
_WRITTEN = redis_key("written")
"""A hash of the bytes that those jobs have stored so far."""
_STRAYS = redis_key("strays")
"""A set of `<owner> <id>`: cubes that a task may have written to after its job had ended."""
_OWNERS = redis_key("owners")
"""A set of those who have job records."""
_RECENT = redis_key("recent")
"""Those who have just submitted a job, each with the time."""
_RECENT_SECONDS = 1
_FORGET_OWNER = "if redis.call('exists', KEYS[1]) == 0 then redis.call('srem', KEYS[2], ARGV[1]) end"
# One string comes back ten times faster than a list of them.
_IDS = "return table.concat(redis.call('zrevrangebylex', KEYS[1], ARGV[1], '-', 'limit', 0, ARGV[2]), ' ')"
_LOAD = """
local own, written, all, ids = 0, 0, 0, redis.call('smembers', KEYS[2])
for _, id in ipairs(ids) do
    own = own + (redis.call('hget', KEYS[1], id) or 0)
    written = written + (redis.call('hget', KEYS[3], id) or 0)
end
for _, size in ipairs(redis.call('hvals', KEYS[1])) do all = all + size end
return {#ids, written, own, all}
"""


class Load(NamedTuple):
    jobs: int
    """An owner's jobs that have not ended."""
    written_bytes: int
    """What those have stored so far."""
    own_bytes: int
    """What they have yet to store."""
    all_bytes: int
    """What all owners' jobs have yet to store."""


class StoredJob(JobRecord):
    needs: tuple[str, ...]
    """The cubes and pairs that must stay until the job ends."""
    outputs: tuple[str, ...] = ()
    """The cubes that it writes."""
    size: int = 0
    """The bytes of its result."""
    request_id: str | None = None
    """Of the request that submitted it, for the logs."""
    publishing: bool = False
    """Set before the result becomes visible. From then on a cancel has no effect."""


Edit = Callable[[StoredJob, Any], StoredJob | None]
"""Gets a job and a watching pipeline. Gives None, or calls `multi()` and gives the new record."""


def _key(id: str) -> str:
    return redis_key("job", id)


def _active_of(owner: str) -> str:
    return redis_key("active", owner)


def _notes(id: str) -> str:
    return redis_key("job", id, "notes")


def _in_use(some: Sequence[StoredJob], count: int) -> str:
    listed = "; ".join(
        f"the {job.state} {job.kind} {job.id}{job.title and f' ({job.title})'}" for job in some
    )
    more = f"; and {count - len(some)} more" if count > len(some) else ""
    return f"This is in use by {listed}{more}. Cancel {'it' if count == 1 else 'them'} first, or wait."


class Jobs(Index[StoredJob]):
    def __init__(self, redis: Redis, settings: Settings) -> None:
        super().__init__()
        self._redis: Any = redis
        self._settings = settings
        self._admission = threading.Lock()
        self.queue = TaskQueue(redis, settings)
        self.webhooks = Webhooks(redis)

    def find(self, id: str) -> StoredJob | None:
        job = self._load(self._redis, id)
        return job if isinstance(job, StoredJob) else None

    def get(self, owner: str, id: str) -> StoredJob:
        job = self._load(self._redis, id)
        if isinstance(job, StoredJob) and job.owner == owner:
            return job
        if isinstance(job, Unreadable) and self._redis.zscore(redis_key("jobs", owner), id) is not None:
            raise job
        raise NotFound("There is no such job. It may have been deleted.", "job_not_found")

    def owners(self) -> list[str]:
        return [owner.decode() for owner in self._redis.smembers(_OWNERS)]

    def rivals(self, owner: str) -> int:
        """The number of other owners who have just submitted a job."""
        names = self._redis.zrangebyscore(_RECENT, time.time() - _RECENT_SECONDS, "inf")
        return sum(name.decode() != owner for name in names)

    def older_than(self, id: str) -> Iterator[StoredJob]:
        for owner in self.owners():
            yield from filter(None, map(self.find, self._ids(owner, id)))

    def _ids(self, owner: str, before: str | None = None) -> Iterator[str]:
        count = 128
        while ids := self._redis.eval(
            _IDS, 1, redis_key("jobs", owner), f"({before}" if before else "+", count
        ):
            yield from (batch := ids.decode().split())
            before, count = batch[-1], 4 * count

    def _read(self, owner: str, ids: Sequence[str]) -> list[bytes | None]:
        return self._redis.mget(map(_key, ids))

    def _parse(self, text: bytes) -> StoredJob | Unreadable:
        try:
            return StoredJob.model_validate_json(text)
        except ValidationError:
            return Unreadable("This job's record is damaged. Delete it.")

    def _label(self, fields: dict[str, Any]) -> Label:
        names = "\n".join(fields.get("names", {}).values())
        return Label(searchable(names), fields["kind"], state=fields["state"])

    def _load(self, redis: Any, id: str) -> StoredJob | Unreadable | None:
        text = redis.get(_key(id)) if id.isalnum() else None
        return None if text is None else self._parse(text)

    def active(self) -> dict[str, int]:
        """The jobs that have not ended, each with the bytes that it has yet to store."""
        return {id.decode(): int(size) for id, size in self._redis.hgetall(_ACTIVE).items()}

    def load_of(self, owner: str) -> Load:
        return Load(*self._redis.eval(_LOAD, 3, _ACTIVE, _active_of(owner), _WRITTEN))

    def rescue(self, every_seconds: float) -> list[Task]:
        """Put back lost tasks, unless another process has just looked for them."""
        due = self._redis.hlen(_ACTIVE) and self._redis.set(
            redis_key("rescue"), 1, nx=True, px=int(1000 * every_seconds)
        )
        lost = []
        for task in list(self.queue.unqueued(list(self.active()))) if due else ():
            if (job := self.find(task.job)) and self._redis.sismember(_active_of(job.owner), job.id):
                self.queue.give_back(task, job, "rescue")
                lost.append(task)
            else:  # release 0.1 did not keep jobs by owner
                self.fail(task.job, OUTDATED)
        return lost

    def note_strays(self, job: StoredJob) -> None:
        """Call when a task is over. If it outlived its job, a sweep may have come before its last strip."""
        if job.outputs and not self._redis.hexists(_ACTIVE, job.id):
            # Each note is unique, so that one made during a clearing outlasts it.
            self._redis.sadd(_STRAYS, *(f"{job.owner} {id} {new_id()}" for id in job.outputs))

    def clear_strays(self, settle: Callable[[str, str], None]) -> None:
        for stray in self._redis.smembers(_STRAYS):
            settle(*stray.decode().split()[:2])
            self._redis.srem(_STRAYS, stray)

    def require_place(self, owner: str) -> None:
        most, own = self._settings.max_queued_jobs, self._settings.max_owner_jobs
        if self._redis.hlen(_ACTIVE) >= most:
            raise QueueFull(f"The queue is at its limit of {most} jobs. Try again when some have ended.")
        if own and self._redis.scard(_active_of(owner)) >= own:
            raise QueueFull(
                f"You have {own} jobs waiting or running, which is the limit for one owner. "
                "Try again when some have ended.",
                "owner_queue_full",
            )

    def submit(self, job: StoredJob, step: str, work: Model, webhook: str | None = None) -> StoredJob:
        """Record a job and enqueue its first task, unless a job with its id exists."""
        deleted = [redis_key("deleted", id) for id in job.needs]

        def attempt(pipe: Any) -> StoredJob:
            earlier, *gone = pipe.mget(_key(job.id), *deleted)
            if earlier:
                return StoredJob.model_validate_json(earlier)
            self.require_place(job.owner)
            if any(gone):
                raise NotFound("A cube or dictionary of this request has just been deleted.")
            pipe.multi()
            pipe.set(_key(job.id), job.model_dump_json())
            pipe.hset(_notes(job.id), "work", work.model_dump_json())
            pipe.hset(_ACTIVE, job.id, job.size)
            pipe.sadd(_active_of(job.owner), job.id)
            pipe.sadd(_OWNERS, job.owner)
            pipe.zremrangebyscore(_RECENT, 0, time.time() - _RECENT_SECONDS)
            pipe.zadd(_RECENT, {job.owner: time.time()})
            if webhook:
                self.webhooks.register(pipe, job, webhook)
            pipe.zadd(redis_key("jobs", job.owner), {job.id: 0})
            for id in job.needs:
                pipe.sadd(redis_key("needed", id), job.id)
            self.queue.push(pipe, Task(job.id, step), job)
            return job

        with self._admission:
            return self._redis.transaction(attempt, _key(job.id), *deleted, value_from_callable=True)

    @contextmanager
    def deleting(self, id: str) -> Iterator[None]:
        """Refuse if a job needs this cube or pair, and keep out new jobs that have already looked it up."""
        needed, deleted = redis_key("needed", id), redis_key("deleted", id)

        def attempt(pipe: Any) -> None:
            if users := [
                job for job in map(self.find, map(bytes.decode, pipe.srandmember(needed, 3))) if job
            ]:
                raise Conflict(_in_use(users, pipe.scard(needed)), "in_use")
            pipe.multi()
            pipe.set(deleted, 1, ex=600)

        self._redis.transaction(attempt, needed)
        try:
            yield
        except Exception:
            self._redis.delete(deleted)
            raise

    def delete(self, owner: str, id: str) -> None:
        with suppress(Unreadable):
            if not self.get(owner, id).ended:
                raise Conflict("The job has not ended. Cancel it first.", "job_not_ended")
        pipe = self._redis.pipeline().delete(_key(id), _notes(id), pending_key(id))
        pipe.zrem(redis_key("jobs", owner), id).hdel(_ACTIVE, id).srem(_active_of(owner), id)
        pipe.eval(_FORGET_OWNER, 2, redis_key("jobs", owner), _OWNERS, owner).execute()

    def cancel(self, id: str) -> None:
        """End a job. Its workers stop when they next try to renew their leases."""
        self._change(id, lambda job, pipe: None if job.publishing else self._ended(job, pipe, "cancelled"))

    def start(self, task: Task) -> StoredJob | None:
        """Count an attempt at a leased task. None if it is not to run."""

        def edit(job: StoredJob, pipe: Any) -> StoredJob | None:
            attempts = pipe.hget(pending_key(job.id), task.step)
            if attempts is None:
                return None
            if int(attempts) >= ATTEMPTS:
                detail = (
                    f"The job's process died {ATTEMPTS} times, or froze. The worker may lack memory for it."
                )
                return self._ended(job, pipe, "failed", error=Failure(code="worker_died", detail=detail))
            pipe.multi()
            pipe.hincrby(pending_key(job.id), task.step)
            pipe.hincrby(STATISTICS, "retries", min(1, int(attempts)))
            if job.timings.started:
                return job
            started = now()
            waited = (started - job.timings.submitted).total_seconds()
            timings = job.timings.replace(started=started, queued_seconds=waited)
            return job.replace(
                state="running", timings=timings, progress=job.progress.replace(stage="starting")
            )

        job = self._change(task.job, edit)
        return None if not job or job.ended else job

    def notes(self, id: str, names: Sequence[str]) -> list[bytes]:
        """What a job's submission (`work`) and finished steps left for later ones."""
        found = self._redis.hmget(_notes(id), names)
        if None in found:
            raise NotFound("The job has ended.")
        return found

    def report(self, id: str, progress: Progress) -> None:
        self._amend(id, progress=progress)

    def resize(self, id: str, size: int) -> None:
        def edit(job: StoredJob, pipe: Any) -> StoredJob:
            pipe.multi()
            pipe.hset(_ACTIVE, id, size)
            return job.replace(size=size)

        self._change(id, edit)

    def begin_publishing(self, id: str) -> bool:
        """Pass the point of no return. False if the job was cancelled first."""
        return bool(self._amend(id, publishing=True))

    def fan_out(self, task: Task, plan: Model, strips: int) -> None:
        """Finish the plan's task and enqueue one for each strip."""
        progress = Progress(stage="strips", done=0, total=strips)
        self._advance(task, plan, lambda job, left: (progress, map(str, range(strips))))

    def finish_strip(self, task: Task, report: Model) -> None:
        """Finish a strip's task. The last one enqueues the commit, so that no task waits for another."""
        self._advance(
            task,
            report,
            lambda job, left: (
                job.progress.replace(done=job.progress.total - left),
                [] if left else ["commit"],
            ),
        )

    def succeed(self, id: str, result: TrainingResult | ReconstructionResult) -> None:
        def edit(job: StoredJob, pipe: Any) -> StoredJob:
            progress = job.progress.replace(done=job.progress.total)
            return self._ended(job, pipe, "succeeded", result=result, progress=progress)

        self._change(id, edit)

    def fail(self, id: str, error: Failure) -> None:
        self._change(id, lambda job, pipe: self._ended(job, pipe, "failed", error=error))

    def statistics(self) -> Mapping[str, float]:
        return {name.decode(): float(value) for name, value in self._redis.hgetall(STATISTICS).items()}

    def _advance(
        self, task: Task, note: Model, following: Callable[[StoredJob, int], tuple[Progress, Iterable[str]]]
    ) -> None:
        def edit(job: StoredJob, pipe: Any) -> StoredJob | None:
            if not pipe.hexists(pending_key(job.id), task.step):
                return None
            progress, steps = following(job, pipe.hlen(pending_key(job.id)) - 1)
            pipe.multi()
            pipe.hdel(pending_key(job.id), task.step)
            pipe.hset(_notes(job.id), task.step, note.model_dump_json())
            pipe.hset(_WRITTEN, job.id, written := job.size * progress.done // progress.total)
            pipe.hset(_ACTIVE, job.id, job.size - written)
            for step in steps:
                self.queue.push(pipe, Task(job.id, step), job)
            return job.replace(progress=progress)

        self._change(task.job, edit)

    def _amend(self, id: str, **changes: Any) -> StoredJob | None:
        def edit(job: StoredJob, pipe: Any) -> StoredJob:
            pipe.multi()
            return job.replace(**changes)

        return self._change(id, edit)

    def _change(self, id: str, edit: Edit) -> StoredJob | None:
        """Apply an edit to a job that has not ended, and announce it."""

        def attempt(pipe: Any) -> StoredJob | None:
            job = self._load(pipe, id)
            changed = edit(job, pipe) if isinstance(job, StoredJob) and not job.ended else None
            if changed:
                pipe.set(_key(id), changed.model_dump_json())
                pipe.publish(EVENTS, id)
            return changed

        return self._redis.transaction(attempt, _key(id), value_from_callable=True)

    def _ended(self, job: StoredJob, pipe: Any, state: State, **changes: Any) -> StoredJob:
        finished = now()
        ran = (finished - job.timings.started).total_seconds() if job.timings.started else None
        pipe.multi()
        pipe.delete(pending_key(job.id), _notes(job.id))
        pipe.hdel(_ACTIVE, job.id).hdel(_WRITTEN, job.id)
        pipe.srem(_active_of(job.owner), job.id)
        for id in job.needs:
            pipe.srem(redis_key("needed", id), job.id)
        pipe.hincrby(STATISTICS, f"ended:{job.kind}:{state}")
        for phase, seconds in (("queued", job.timings.queued_seconds), ("running", ran)):
            if seconds is not None:
                bucket = next(bound for bound in BUCKETS if seconds <= bound)
                pipe.hincrby(STATISTICS, f"{phase}:{job.kind}:{bucket}")
                pipe.hincrbyfloat(STATISTICS, f"{phase}:{job.kind}:sum", seconds)
        timings = job.timings.replace(finished=finished, running_seconds=ran)
        job = job.replace(state=state, timings=timings, **changes)
        if "webhook" in job.request:
            self.webhooks.schedule(pipe, job)
        return job
