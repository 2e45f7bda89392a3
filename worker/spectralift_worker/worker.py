"""RQ's forking worker, with a lease on each task."""

import logging
import os
import secrets
import signal
import time
from contextlib import suppress
from typing import Any

from redis import RedisError
from redis.backoff import ConstantBackoff
from redis.retry import Retry
from rq import Queue, Worker
from rq.executions import Execution
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.worker import DequeueStrategy

from spectralift.serving.lifeline import die_with
from spectralift.settings import Settings
from spectralift.store.queue import LANES, SMALL, Task
from spectralift.store.stores import Stores
from spectralift_worker import tasks

log = logging.getLogger(__name__)
_IDLE_SECONDS = 2


class LeasingWorker(Worker):
    """Runs a task only while it holds its lease, which it renews every second."""

    max_connection_wait_time = 1.0

    def __init__(self, stores: Stores, role: str) -> None:
        self._stores, self._tasks = stores, stores.jobs.queue
        self._kept_up = 0.0
        super().__init__(
            [self._tasks.lanes[lane] for lane in ((SMALL,) if role == "small" else LANES)],
            name=f"{self._tasks.worker_prefix()}{role}-{secrets.token_hex(8)}",
            connection=stores.redis,
            serializer=JSONSerializer,
            # RQ blocks on the queues for 15 s less than this.
            worker_ttl=15 + _IDLE_SECONDS,
            job_monitoring_interval=1,
        )

    def subscribe(self) -> None:
        """The subscription only shows that this worker is alive, so it needs no thread to be forked over."""
        self.pubsub = self.connection.pubsub()
        self.pubsub.subscribe(self.pubsub_channel_name)

    def dequeue_job_and_maintain_ttl(self, timeout: int | None, max_idle_time: int | None = None) -> Any:
        while True:
            self._keep_up()
            if taken := super().dequeue_job_and_maintain_ttl(timeout, _IDLE_SECONDS):
                return taken

    def execute_job(self, job: Job, queue: Queue) -> None:
        task = Task(*job.args)
        if not (self._tasks.hold(task, self.name) and (record := self._stores.jobs.start(task))):
            job.delete(remove_from_queue=False)
            return
        tasks.inherited.set((self._stores, record))
        super().execute_job(job, queue)
        if self._stop_requested:
            self._tasks.excuse(task)
        self._tasks.give_back(task, self.name)

    def main_work_horse(self, job: Job, queue: Queue) -> None:
        assert self.pid
        die_with(self.pid)
        super().main_work_horse(job, queue)

    def maintain_heartbeats(self, job: Job, execution: Execution) -> None:
        # The task goes on while the queue server restarts.
        with suppress(RedisError):
            if self._stop_requested or not self._tasks.hold(Task(*job.args), self.name):
                os.kill(self.horse_pid, signal.SIGKILL)
            super().maintain_heartbeats(job, execution)
            self._keep_up()

    def request_force_stop(self, signum: int, frame: Any) -> None:
        """A second signal adds nothing: a stopping worker hands its task back within a second."""

    def _keep_up(self) -> None:
        """Subscribe again if the queue server has restarted, and put back the tasks of dead workers."""
        if time.monotonic() - self._kept_up < _IDLE_SECONDS / 2:
            return
        self._kept_up = time.monotonic()
        assert self.pubsub
        while self.pubsub.get_message():
            pass
        for task in self._stores.jobs.rescue(_IDLE_SECONDS):
            log.warning("put back a lost task", extra={"fields": {"job_id": task.job, "step": task.step}})


def work(settings: Settings, role: str) -> None:
    """Run tasks until SIGTERM, or until the queue server has been away for some seconds."""
    stores = Stores(settings, retry=Retry(ConstantBackoff(0.25), 20))
    LeasingWorker(stores, role).work(logging_level="WARNING", dequeue_strategy=DequeueStrategy.ROUND_ROBIN)
