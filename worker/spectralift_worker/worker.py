"""Two RQ workers that run a task only while they hold its lease, which they renew every second."""

import logging
import os
import secrets
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, ClassVar

from redis import RedisError
from redis.backoff import ConstantBackoff
from redis.retry import Retry
from rq import Queue, SimpleWorker, Worker
from rq.executions import Execution
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.worker import BaseWorker, DequeueStrategy

from spectralift.serving.lifeline import die_with
from spectralift.settings import Settings
from spectralift.store.queue import SMALL, STRIPS, TRAINING, Task
from spectralift.store.stores import Stores
from spectralift_worker import tasks

log = logging.getLogger(__name__)
_IDLE_SECONDS = 2


class Leasing(BaseWorker):
    role: ClassVar[str]
    lanes: ClassVar[Sequence[str]]
    max_connection_wait_time = 1.0

    def __init__(self, settings: Settings) -> None:
        self._stores = Stores(settings, retry=Retry(ConstantBackoff(0.25), 20))
        self._tasks, self._kept_up = self._stores.jobs.queue, 0.0
        super().__init__(
            [self._tasks.lanes[lane] for lane in self.lanes],
            name=f"{self._tasks.worker_prefix()}{self.role}-{secrets.token_hex(8)}",
            connection=self._stores.redis,
            serializer=JSONSerializer,
            # RQ blocks on the queues for 15 s less than this.
            worker_ttl=15 + _IDLE_SECONDS,
            job_monitoring_interval=1,
        )

    def run(self) -> None:
        """Work until SIGTERM, or until the queue server has been away for some seconds."""
        self.work(logging_level="WARNING", dequeue_strategy=DequeueStrategy.ROUND_ROBIN)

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
        if self._tasks.hold(task, self.name) and (record := self._stores.jobs.start(task)):
            tasks.given.set((self._stores, record))
            self._attempt(job, queue)
            self._let_go(task)
        else:
            queue.intermediate_queue.remove(job.id)
            job.delete(remove_from_queue=False)

    def request_force_stop(self, signum: int, frame: Any) -> None:
        """A second signal adds nothing: a stopping worker hands its task back within a second."""

    def _attempt(self, job: Job, queue: Queue) -> None:
        """Run a task, asking `_may_go_on` every second."""
        raise NotImplementedError

    def _may_go_on(self, task: Task) -> bool:
        try:
            self._keep_up()
            return not self._stop_requested and self._tasks.hold(task, self.name)
        except RedisError:  # the task goes on while the queue server restarts
            return not self._stop_requested

    def _let_go(self, task: Task) -> None:
        if self._stop_requested:
            self._tasks.excuse(task)
        self._tasks.give_back(task, self.name)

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


class LargeTasks(Leasing, Worker):
    """Forks for each training, plan and strip, so that its memory goes with it."""

    role, lanes = "large", (STRIPS, TRAINING)

    def _attempt(self, job: Job, queue: Queue) -> None:
        Worker.execute_job(self, job, queue)

    def main_work_horse(self, job: Job, queue: Queue) -> None:
        assert self.pid
        die_with(self.pid)
        super().main_work_horse(job, queue)

    def maintain_heartbeats(self, job: Job, execution: Execution) -> None:
        if not self._may_go_on(Task(*job.args)):
            os.kill(self.horse_pid, signal.SIGKILL)
        with suppress(RedisError):
            super().maintain_heartbeats(job, execution)


class SmallTasks(Leasing, SimpleWorker):
    """Runs tasks in its own process, since a fork's page faults cost many times a small job's work.

    To stop a task it ends itself, and its parent forks another.
    """

    role, lanes = "small", (SMALL,)

    def _attempt(self, job: Job, queue: Queue) -> None:
        done = threading.Event()
        watch = threading.Thread(target=self._watch, args=(Task(*job.args), done), daemon=True)
        watch.start()
        try:
            SimpleWorker.execute_job(self, job, queue)
        finally:
            done.set()
            watch.join()

    def _watch(self, task: Task, done: threading.Event) -> None:
        while not done.wait(1):
            # A task also loses its lease by finishing, a moment before `done` is set.
            if not self._may_go_on(task) and not done.wait(0.1):
                with suppress(RedisError):
                    self._let_go(task)
                os._exit(0)
