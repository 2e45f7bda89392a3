"""Job records in Redis. Each change of state is one transaction, together with the tasks that it starts."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from redis import Redis

from spectralift.models import Model
from spectralift.progress import Progress
from spectralift.settings import Settings
from spectralift.store.errors import Conflict, NotFound, QueueFull
from spectralift.store.queue import Task, TaskQueue, pending_key, redis_key
from spectralift.store.records import (
    Failure,
    JobRecord,
    Page,
    ReconstructionResult,
    State,
    TrainingResult,
    now,
)

ATTEMPTS = 3
EVENTS = redis_key("events")
"""The channel that gets a job's id whenever its record changes."""
STATISTICS = redis_key("statistics")
"""A hash of counts over all workers, for the metrics route."""
BUCKETS = (0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000, float("inf"))
_ACTIVE = redis_key("active")
"""A hash of the jobs that have not ended, each with the bytes that it has yet to store."""


class StoredJob(JobRecord):
    needs: tuple[str, ...]
    """The cubes and pairs that must stay until the job ends."""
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


def _notes(id: str) -> str:
    return redis_key("job", id, "notes")


class Jobs:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis: Any = redis
        self._most = settings.max_queued_jobs
        self._admission = threading.Lock()
        self.queue = TaskQueue(redis, settings)

    def find(self, id: str) -> StoredJob | None:
        text = self._redis.get(_key(id)) if id.isalnum() else None
        return StoredJob.model_validate_json(text) if text else None

    def get(self, owner: str, id: str) -> StoredJob:
        job = self.find(id)
        if not job or job.owner != owner:
            raise NotFound("There is no such job. It may have been deleted.", "job_not_found")
        return job

    def page(self, owner: str, limit: int, cursor: str | None) -> Page[StoredJob]:
        start = f"({cursor}" if cursor else "+"
        ids = [
            id.decode()
            for id in self._redis.zrevrangebylex(redis_key("jobs", owner), start, "-", 0, limit + 1)
        ]
        texts = self._redis.mget(map(_key, ids[:limit])) if ids else []
        jobs = [StoredJob.model_validate_json(text) for text in texts if text]
        return Page(items=jobs, next=ids[limit - 1] if len(ids) > limit else None)

    def older_than(self, id: str) -> Iterator[StoredJob]:
        for owner in self._redis.smembers(redis_key("owners")):
            ids = self._redis.zrangebylex(redis_key("jobs", owner.decode()), "-", f"({id}")
            yield from filter(None, (self.find(id.decode()) for id in ids))

    def active(self) -> dict[str, int]:
        """The jobs that have not ended, each with the bytes that it has yet to store."""
        return {id.decode(): int(size) for id, size in self._redis.hgetall(_ACTIVE).items()}

    def rescue(self, every_seconds: int) -> list[Task]:
        """Put back lost tasks, unless another worker has just looked for them."""
        due = self._redis.hlen(_ACTIVE) and self._redis.set(redis_key("rescue"), 1, nx=True, ex=every_seconds)
        return self.queue.rescue(list(self.active())) if due else []

    def require_place(self) -> None:
        if self._redis.hlen(_ACTIVE) >= self._most:
            raise QueueFull(
                f"The queue is at its limit of {self._most} jobs. Try again when some have ended."
            )

    def submit(self, job: StoredJob, step: str, work: Model) -> StoredJob:
        """Record a job and enqueue its first task, unless a job with its id exists."""
        deleted = [redis_key("deleted", id) for id in job.needs]

        def attempt(pipe: Any) -> StoredJob:
            earlier, *gone = pipe.mget(_key(job.id), *deleted)
            if earlier:
                return StoredJob.model_validate_json(earlier)
            self.require_place()
            if any(gone):
                raise NotFound("A cube or dictionary of this request has just been deleted.")
            pipe.multi()
            pipe.set(_key(job.id), job.model_dump_json())
            pipe.hset(_notes(job.id), "work", work.model_dump_json())
            pipe.hset(_ACTIVE, job.id, job.size)
            pipe.sadd(redis_key("owners"), job.owner)
            pipe.zadd(redis_key("jobs", job.owner), {job.id: 0})
            for id in job.needs:
                pipe.sadd(redis_key("needed", id), job.id)
            self.queue.push(pipe, Task(job.id, step))
            return job

        with self._admission:
            return self._redis.transaction(attempt, _key(job.id), *deleted, value_from_callable=True)

    @contextmanager
    def deleting(self, id: str) -> Iterator[None]:
        """Refuse if a job needs this cube or pair, and keep out new jobs that have already looked it up."""
        needed, deleted = redis_key("needed", id), redis_key("deleted", id)

        def attempt(pipe: Any) -> None:
            if job := pipe.srandmember(needed):
                raise Conflict(
                    f"Job {job.decode()} needs this. Cancel the job or wait for its end.", "in_use"
                )
            pipe.multi()
            pipe.set(deleted, 1, ex=600)

        self._redis.transaction(attempt, needed)
        try:
            yield
        except Exception:
            self._redis.delete(deleted)
            raise

    def forget_deletion(self, id: str) -> None:
        """For a cube that a repeated request stores again under its old id."""
        self._redis.delete(redis_key("deleted", id))

    def delete(self, job: StoredJob) -> None:
        if not job.ended:
            raise Conflict("The job has not ended. Cancel it first.", "job_not_ended")
        self._redis.pipeline().delete(_key(job.id)).zrem(redis_key("jobs", job.owner), job.id).execute()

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
                    f"The job's process died {ATTEMPTS} times. The worker may have too little memory for it."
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

    def fail(self, id: str, code: str, detail: str) -> None:
        error = Failure(code=code, detail=detail)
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
            pipe.hset(_ACTIVE, job.id, job.size - job.size * progress.done // progress.total)
            for step in steps:
                self.queue.push(pipe, Task(job.id, step))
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
            text = pipe.get(_key(id))
            job = StoredJob.model_validate_json(text) if text else None
            changed = edit(job, pipe) if job and not job.ended else None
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
        pipe.hdel(_ACTIVE, job.id)
        for id in job.needs:
            pipe.srem(redis_key("needed", id), job.id)
        pipe.hincrby(STATISTICS, f"ended:{job.kind}:{state}")
        for phase, seconds in (("queued", job.timings.queued_seconds), ("running", ran)):
            if seconds is not None:
                bucket = next(bound for bound in BUCKETS if seconds <= bound)
                pipe.hincrby(STATISTICS, f"{phase}:{job.kind}:{bucket}")
                pipe.hincrbyfloat(STATISTICS, f"{phase}:{job.kind}:sum", seconds)
        timings = job.timings.replace(finished=finished, running_seconds=ran)
        return job.replace(state=state, timings=timings, **changes)
