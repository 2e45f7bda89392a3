"""What a task does, and how each kind of error ends it."""

import logging
import time
from contextlib import suppress
from contextvars import ContextVar, copy_context

from redis import RedisError
from rq.timeouts import JobTimeoutException

from spectralift.errors import SpectraliftError
from spectralift.learning.training import train
from spectralift.progress import Progress
from spectralift.serving import logs
from spectralift.store.errors import Unavailable
from spectralift.store.jobs import OUTDATED, StoredJob
from spectralift.store.queue import Task
from spectralift.store.records import FORMAT_VERSION, Failure, TrainingResult
from spectralift.store.stores import Stores
from spectralift.store.work import TrainingWork
from spectralift_worker.reconstruction import Steps

log = logging.getLogger(__name__)
given: ContextVar[tuple[Stores, StoredJob]] = ContextVar("given")
"""Set by the worker before it runs a task, since RQ passes only JSON."""
_REPORT_SECONDS = 0.1


def run(job_id: str, step: str) -> None:
    """RQ's entry point. The copied context keeps this job's ids out of later log lines."""
    copy_context().run(_run, *given.get(), step)


def _run(stores: Stores, job: StoredJob, step: str) -> None:
    logs.job_id.set(job.id)
    logs.request_id.set(job.request_id)
    started, published = time.monotonic(), False
    try:
        with stores.quotas.guarding_scratch(job.owner):
            if step == "train":
                _train(stores, job)
            else:
                published = Steps(stores, job).run(step)
    except (Unavailable, RedisError) as error:
        log.warning("the task will be tried again: %s", error)
        stores.jobs.queue.excuse(Task(job.id, step), stores.settings.retry_seconds)
    except Exception as error:
        failure = _failure(error, stores.settings.task_seconds)
        # What an earlier release noted for a job may no longer parse.
        if job.format_version < FORMAT_VERSION and failure.code in ("internal_error", "invalid_parameter"):
            failure = OUTDATED
        log.warning("the task failed: %s", failure.detail, exc_info=not isinstance(error, SpectraliftError))
        stores.jobs.fail(job.id, failure)
    else:
        log.info(
            "task done", extra={"fields": {"step": step, "seconds": round(time.monotonic() - started, 4)}}
        )
    if not published:
        stores.jobs.note_strays(job)


def _failure(error: Exception, limit: int) -> Failure:
    if isinstance(error, SpectraliftError):
        return Failure(code=error.code, detail=error.detail, field=error.field, choices=error.choices)
    if isinstance(error, JobTimeoutException):
        detail = f"The job ran past the limit of {limit} s. Ask for fewer atoms or iterations."
        return Failure(code="timed_out", detail=detail)
    if isinstance(error, MemoryError):
        detail = "The worker has too little memory for this job. Ask for fewer atoms or patches."
        return Failure(code="out_of_memory", detail=detail)
    detail = "The job failed through a fault in Spectralift. The worker's log has the details."
    return Failure(code="internal_error", detail=detail)


def _train(stores: Stores, job: StoredJob) -> None:
    work = TrainingWork.model_validate_json(*stores.jobs.notes(job.id, ["work"]))
    reported: dict[str, float] = {}

    def report(progress: Progress) -> None:
        now = time.monotonic()
        if progress.done == progress.total or now - reported.get(progress.stage, 0) > _REPORT_SECONDS:
            reported[progress.stage] = now
            with suppress(RedisError):
                stores.jobs.report(job.id, progress)

    # An attempt that died after publishing has left only the job's record to finish.
    if not stores.registry.find(job.owner, work.id):
        high, low = (
            [stores.cubes.open(stores.cubes.get(job.owner, id)) for id in ids]
            for ids in (work.high, work.low)
        )
        pair = train(
            high, low or None, sensor=work.sensor, method=work.method, on_progress=report, **work.params
        )
        _wait_for_store(stores)
        if not stores.jobs.begin_publishing(job.id):
            return
        stores.registry.add(job.owner, work.id, pair, work.name, job.id, job.needs, job.names)
    stores.jobs.succeed(job.id, TrainingResult(dictionary=work.id))


def _wait_for_store(stores: Stores) -> None:
    """A trained pair is kept in memory through an outage, since another attempt would train it again."""
    while True:
        try:
            return stores.objects.check()
        except Unavailable as error:
            log.warning("the trained pair waits for the store: %s", error)
            time.sleep(1)
