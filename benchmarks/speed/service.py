"""The rows that go over HTTP, to a real `spectralift serve`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from redis import Redis
from rq import Queue

import spectralift
from benchmarks.speed.workload import Row, Workload, once
from spectralift.kernels.threads import thread_count
from spectralift.serving.queue_server import server_command
from spectralift.store.stores import queue_socket
from tests.servers import Server, running, serve, until

SMALL_JOBS = 30


@contextmanager
def _service(work: Workload) -> Iterator[tuple[Server, str]]:
    """A service in a temporary folder, and the id of the default pair in it."""
    with TemporaryDirectory() as folder:
        file = Path(folder, "pair.npz")
        work.pair.save(file)
        with serve(Path(folder, "data"), THREADS=thread_count()) as server:
            imported = server.http.post("/v1/dictionaries", content=file.read_bytes())
            yield server, imported.raise_for_status().json()["id"]


def _empty_job_seconds() -> float:
    """From enqueueing to the result, on RQ's own forking worker and a queue server that writes nothing."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        socket, log = queue_socket(folder), folder / "log"
        worker = [sys.executable, "-m", "rq.cli", "worker", "--quiet", "--url", f"unix://{socket}"]
        with running([*server_command(folder), "--appendonly", "no"], log):
            until(socket.exists)
            with running(worker, log), Redis(unix_socket_path=str(socket)) as redis:
                queue = Queue(connection=redis)

                def run_job() -> None:
                    if not queue.enqueue("os.getpid").latest_result(timeout=30):
                        raise SystemExit(f"RQ's worker gave no result:\n{log.read_text()}")

                return median(once(run_job) for _ in range(SMALL_JOBS))


def http(work: Workload) -> Iterator[Row]:
    with _service(work) as (server, pair), spectralift.Client(server.url) as client:
        task = partial(client.reconstruct, work.clean, pair, "block")
        task()
        yield work.against_omp("Upload, block job and download over HTTP", task)


def small_jobs(work: Workload) -> Iterator[Row]:
    empty = _empty_job_seconds()
    yield Row("An empty job on RQ's forking worker", empty, "the peer for small jobs")
    with _service(work) as (server, pair):
        cube = server.upload(work.clean[200:264, 200:264])
        for method in ("block", "auto"):
            task = partial(server.reconstruct, cube=cube, dictionary=pair, method=method)
            seconds = median(once(task) for _ in range(SMALL_JOBS))
            yield Row(
                f"A 64×64 {method} job and its download",
                seconds,
                f"{seconds / empty:.1f}× an empty job's time",
            )


ROWS = {"http": http, "small-jobs": small_jobs}
