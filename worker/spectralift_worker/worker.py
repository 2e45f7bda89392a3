"""RQ workers that run a task only while they hold its lease, which they renew as long as it computes."""

import logging
import os
import signal
import threading
import time
from contextlib import ExitStack, suppress
from typing import Any, ClassVar

from redis import RedisError
from redis.backoff import ConstantBackoff
from redis.retry import Retry
from rq import Queue, SimpleWorker, Worker
from rq.executions import Execution
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.worker import BaseWorker

from spectralift.serving.lifeline import die_with
from spectralift.settings import Settings
from spectralift.store.queue import Role, Task, wake_channel
from spectralift.store.stores import Stores
from spectralift_worker import tasks
from spectralift_worker.slots import Slot, Turnstile, Watchdog

log = logging.getLogger(__name__)
_WAKE_SECONDS = 0.5
_NICENESS = 10
_LONGEST_PAUSE = 0.5


class Leasing(BaseWorker):
    role: ClassVar[Role]
    spare_seconds: ClassVar[int]
    """How long a spare process stays without work."""

    def __init__(self, settings: Settings, worker: str, slot: Slot, turnstile: Turnstile) -> None:
        self._settings, self._slot, self._turnstile = settings, slot, turnstile
        self._stores = Stores(settings, retry=Retry(ConstantBackoff(0.25), 20))
        self._stores.check_queue_server()
        self._tasks, self._kept_up, self._turn = self._stores.jobs.queue, 0.0, ExitStack()
        super().__init__(
            [self._tasks.named(f"spectralift-{self.role}-default")],
            name=self._tasks.process_name(self.role, worker),
            connection=self._stores.redis,
            serializer=JSONSerializer,
            job_monitoring_interval=1,
        )

    def run(self, spare: bool) -> None:
        """Work until SIGTERM, or until the queue server has been away for some seconds."""
        log.info("taking %s tasks", self.role)
        self.work(logging_level="WARNING", max_idle_time=self.spare_seconds if spare else None)

    def subscribe(self) -> None:
        """Messages only wake this process, so they need no thread, which could not be forked over."""
        self.pubsub = self.connection.pubsub()
        self.pubsub.subscribe(self.pubsub_channel_name, wake_channel(self.role))

    def dequeue_job_and_maintain_ttl(self, timeout: int | None, max_idle_time: int | None = None) -> Any:
        """Take a task from a queue that no other process of this worker serves.

        RQ's blocking wait would hand one to a frozen process.
        """
        assert self.pubsub
        self._turn.close()
        self._slot.busy = self._slot.in_the_way = False
        idle_since = beaten = time.monotonic()
        while not max_idle_time or time.monotonic() - idle_since < max_idle_time:
            self._keep_up()
            for queue in self._tasks.with_tasks(self.role):
                with ExitStack() as turn:
                    entered = turn.enter_context(self._turnstile.entering(queue.name))
                    if entered and (job := self._tasks.take(self.role, queue)):
                        self._turn, self._slot.busy = turn.pop_all(), True
                        return job, queue
            if time.monotonic() - beaten > self.worker_ttl / 4:
                beaten = time.monotonic()
                self.heartbeat()
            self.pubsub.get_message(timeout=_WAKE_SECONDS)
        return None

    def execute_job(self, job: Job, queue: Queue) -> None:
        task = Task(*job.args)
        if queue not in self.queues:
            self.queues.append(queue)  # RQ clears up after the failed tasks of these
        if self._tasks.hold(task, self.name) and (record := self._stores.jobs.start(task)):
            tasks.given.set((self._stores, record))
            self._record, self._serving, self._dropped = record, queue, False
            self._look_behind(self._serving)
            self._attempt(job, queue)
            self._let_go(task)
        else:
            job.delete(remove_from_queue=False)

    def request_force_stop(self, signum: int, frame: Any) -> None:
        """A second signal adds nothing: a stopping worker hands its task back within a second."""

    def _attempt(self, job: Job, queue: Queue) -> None:
        """Run a task, asking `_may_go_on` every second."""
        raise NotImplementedError

    def _may_go_on(self, task: Task, frozen: bool) -> bool:
        """Renew the lease of a task that is getting somewhere."""
        if frozen:
            log.warning("stopped a frozen task", extra={"fields": {"job_id": task.job, "step": task.step}})
        go_on = not (frozen or self._stop_requested)
        with suppress(RedisError):  # the task goes on while the queue server restarts
            self._keep_up()
            self._look_behind(self._serving)
            go_on = go_on and self._tasks.hold(task, self.name)
        self._dropped = not go_on
        return go_on

    def _look_behind(self, serving: Queue) -> None:
        """Ask the parent for a spare process if tasks wait that no process of this worker is serving."""
        for queue in self._tasks.with_tasks(self.role):
            if queue != serving:
                with self._turnstile.entering(queue.name) as unserved:
                    self._slot.in_the_way |= unserved

    def _let_go(self, task: Task) -> None:
        if self._stop_requested:
            self._tasks.excuse(task)
        self._tasks.give_back(task, self._record, self.name)
        if self._dropped:
            self._stores.jobs.note_strays(self._record)

    def _keep_up(self) -> None:
        """Show life, subscribe again if the queue server has restarted, and put back dead workers' tasks."""
        self._slot.beats += 1
        if time.monotonic() - self._kept_up < _WAKE_SECONDS:
            return
        self._kept_up = time.monotonic()
        self._tasks.show_life(self.name)
        assert self.pubsub
        while self.pubsub.get_message():
            pass
        for task in self._stores.jobs.rescue(self._settings.retry_seconds):
            log.warning("put back a lost task", extra={"fields": {"job_id": task.job, "step": task.step}})


class LargeTasks(Leasing, Worker):
    """Forks for each training, plan and strip, so that its memory goes with it."""

    role, spare_seconds = "large", 5

    def _attempt(self, job: Job, queue: Queue) -> None:
        self._shared = len(self._stores.jobs.owners()) > 1
        self._watchdog: Watchdog | None = None
        Worker.execute_job(self, job, queue)

    def main_work_horse(self, job: Job, queue: Queue) -> None:
        assert self.pid
        die_with(self.pid)
        if self._shared:  # other owners' requests and small jobs get the cores first
            os.nice(_NICENESS)
        super().main_work_horse(job, queue)

    def maintain_heartbeats(self, job: Job, execution: Execution) -> None:
        self._watchdog = self._watchdog or Watchdog(self.horse_pid, self._settings)
        computed = sum(self._watchdog.process.cpu_times()[:2])
        if not self._may_go_on(Task(*job.args), self._watchdog.is_frozen(computed)):
            os.kill(self.horse_pid, signal.SIGKILL)
        with suppress(RedisError):
            super().maintain_heartbeats(job, execution)


class SmallTasks(Leasing, SimpleWorker):
    """Runs tasks in its own process, since a fork's page faults cost many times a small job's work.

    To stop a task it ends itself, and its parent forks another.
    """

    role, spare_seconds = "small", 300

    def execute_job(self, job: Job, queue: Queue) -> None:
        """Then pause, if this owner has more waiting while others are active.

        A flood of small jobs and their requests would otherwise keep every core busy.
        """
        started = time.monotonic()
        super().execute_job(job, queue)
        if queue.count and (rivals := self._stores.jobs.rivals(queue.name.split("-", 2)[2])):
            self._look_behind(queue)
            time.sleep(min(_LONGEST_PAUSE, rivals * (time.monotonic() - started)))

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
        watchdog = None
        while not done.wait(1):
            watchdog = watchdog or Watchdog(os.getpid(), self._settings)
            frozen = watchdog.is_frozen(time.process_time() - time.thread_time())
            # A task also loses its lease by finishing, a moment before `done` is set.
            if not self._may_go_on(task, frozen) and not done.wait(0.1):
                with suppress(RedisError):
                    self._let_go(task)
                os._exit(0)
