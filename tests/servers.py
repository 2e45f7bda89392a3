"""Real service processes for tests."""

import io
import itertools
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
from redis import Redis

from spectralift.store.stores import queue_socket

# A first start compiles the kernels.
START_SECONDS = 400
_port_locks = []


def until(condition, seconds=60, pause=0.02):
    """Wait for a function to give something true, and give that."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(pause)
    return found


def free_port():
    """A port that neither the system nor another test process hands out while this process lives."""
    for port in itertools.count(random.randrange(20_000, 30_000)):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            # The same number under UDP is the lock.
            (lock := socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
            _port_locks.append(lock)
            return port


def npy(array):
    packed = io.BytesIO()
    np.save(packed, array)
    return packed.getvalue()


def environment(**settings):
    """This process's variables, with `settings` as the only SPECTRALIFT_ ones."""
    kept = {
        name: value for name, value in os.environ.items() if not name.startswith(("SPECTRALIFT_", "AWS_"))
    }
    return kept | {f"SPECTRALIFT_{name}": str(value) for name, value in settings.items()}


def spectralift(*arguments):
    return [sys.executable, "-m", "spectralift", *map(str, arguments)]


def program(name):
    """A program that a test needs. Without it the test is skipped, but not in CI."""
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return shutil.which(name) or stop(f"needs {name} on PATH")


def small_disk(folder, megabytes):
    """A launcher that gives a command a small disk of its own at `folder`."""
    unshare = [program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("needs a mount namespace for a small disk")
    return [*unshare, "sh", "-c", f'mount -t tmpfs -o size={megabytes}m small "$0" && exec "$@"', folder]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE and process.is_running()
    except psutil.NoSuchProcess:
        return False


def children(*processes):
    """Those that are alive. Any process may end while it is asked."""
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += filter(is_alive, process.children())
    return found


@contextmanager
def running(command, log, **options):
    """A process that is stopped when the block ends, with whatever it has started."""
    with Path(log).open("ab") as output:
        process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            process.terminate()
            with suppress(psutil.TimeoutExpired):
                process.wait(15)
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.poll()


class Api:
    """Short forms of the calls that most tests need."""

    def __init__(self, url, key=None):
        self.url, self.key = url, key
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False)

    @property
    def owner(self):
        return self.http.get("/v1/me").json()["owner"]

    def status(self, path="/readyz"):
        try:
            return self.http.get(path).status_code
        except httpx.TransportError:
            return None

    def upload(self, array, **query):
        response = self.http.post("/v1/cubes", content=npy(array), params=query)
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def download(self, cube, **query):
        response = self.http.get(f"/v1/cubes/{cube}/data", params=query)
        assert response.status_code == 200, response.text
        return np.load(io.BytesIO(response.content))

    def submit(self, route, **body):
        response = self.http.post(f"/v1/{route}", json=body)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def job(self, id, wait=0):
        response = self.http.get(f"/v1/jobs/{id}", params={"wait": wait})
        assert response.status_code == 200, response.text
        return response.json()

    def finish(self, submitted, state="succeeded"):
        """Wait for a job, given as its id or as the response to its submission."""
        if isinstance(submitted, httpx.Response):
            assert submitted.status_code == 202, submitted.text
            submitted = submitted.json()["id"]
        job = self.job(submitted, wait=110)
        assert job["state"] == state, job
        return job

    def reconstruct(self, **body):
        return self.download(self.finish(self.submit("reconstructions", **body))["result"]["cube"])

    def metric(self, name):
        return float(self.http.get("/metrics").text.partition(f"\n{name} ")[2].split()[0])

    def ids(self, resource):
        return [item["id"] for item in self.http.get(f"/v1/{resource}?limit=1000").json()["items"]]


class Server(Api):
    def __init__(self, url, key, process, folder, log):
        super().__init__(url, key)
        self.process, self.folder, self.log = process, folder, log

    def parts(self, word):
        """The supervisor's children whose command line has a word."""
        found = []
        for child in children(self.process):
            with suppress(psutil.NoSuchProcess):
                found += [child] * (word in " ".join(child.cmdline()))
        return found

    def worker_family(self):
        return [*self.parts("spectralift_worker"), *self.lanes()]

    def queue(self):
        return Redis(unix_socket_path=str(queue_socket(self.folder)))

    def lanes(self, role=None):
        """The workers' children, or those that take small or large tasks."""
        lanes = children(*self.parts("spectralift_worker"))
        ids = role and {
            entry["process"] for entry in self.logs() if entry["message"] == f"taking {role} tasks"
        }
        return [lane for lane in lanes if not role or lane.pid in ids]

    @contextmanager
    def frozen(self, *processes):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        try:
            yield
        finally:
            for process in reversed(processes):
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def inside(self, path):
        """A path as the service sees it, which may have a disk of its own."""
        return Path(f"/proc/{self.process.pid}/root{path}")

    def steps(self, job):
        """Wait for a job, and give the steps that it was done in."""
        self.finish(job)
        return until(lambda: [e["step"] for e in self.logs() if e.get("job_id") == job and "step" in e])

    def horses(self):
        """The processes that are forked for large tasks: the workers' grandchildren."""
        return children(*self.lanes())

    def horse(self, others=()):
        """The process of a large task that cannot end, once it is the only new one."""
        return until(lambda: len(new := set(self.horses()) - set(others)) == 1 and new.pop())

    def logs(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1] if line.startswith("{")]

    def wait_until_ready(self, path="/readyz"):
        def ready():
            assert self.process.poll() is None, self.log.read_text()
            return self.status(path) == 200

        until(ready, START_SECONDS, 0.05)


@contextmanager
def serve(folder, *, launcher=(), env=None, **settings):
    """A ready `spectralift serve` with its data in `folder`. Keywords are SPECTRALIFT_* variables.

    Calls carry the first of `API_KEYS`. `env` adds other variables, and `launcher` goes before the command.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    port, log = free_port(), folder.with_name(f"{folder.name}.log")
    command = [*launcher, *spectralift("serve", "--port", port, "--data-dir", folder)]
    key = settings.get("API_KEYS", "").split(",")[0].rpartition(":")[2]
    with running(command, log, env=environment(**settings) | (env or {})) as process:
        server = Server(f"http://127.0.0.1:{port}", key, process, folder, log)
        with server.http:
            server.wait_until_ready("/healthz" if settings.get("WORKERS") == 0 else "/readyz")
            yield server
