"""Small synthetic scenes, and checks that many tests share."""

import io
import os
from contextlib import contextmanager

import numpy as np

from spectralift import Pair
from spectralift.store.queue import Task

WAVELENGTHS = list(range(400, 701, 10))
QUICK = {"atoms": 32, "patches": 40, "iterations": 3, "network_steps": 0}
# Runs for minutes, unless it is stopped.
ENDLESS = {"atoms": 2048, "patches": 20_000, "iterations": 1000, "tolerance": 0, "network_steps": 0}
THE_CUBE = np.arange(24, dtype=np.uint16).reshape(2, 3, 4)


def scene(rows=40, columns=50, seed=0):
    """Mixtures of five smooth spectra of 31 bands, in patches of 8 pixels."""
    spectra = np.exp(-(((np.linspace(0, 1, 31) - np.linspace(0, 1, 5)[:, None]) / 0.25) ** 2)) / 3
    shares = np.random.default_rng(seed).random((rows // 8 + 1, columns // 8 + 1, 5))
    return (shares @ spectra).astype(np.float32).repeat(8, 0).repeat(8, 1)[:rows, :columns]


def seen(rows=40, columns=50, seed=0, noise=0.0):
    """Every fourth band of a scene."""
    low = scene(rows, columns, seed)[..., ::4]
    return low + np.float32(noise) * np.random.default_rng(seed).standard_normal(low.shape, np.float32)


def train(api, name=None, **body):
    """Train a small pair through the service, and give its id."""
    pairs = [{"high": api.upload(scene(), wavelengths=WAVELENGTHS), "low": api.upload(seen())}]
    job = api.submit("trainings", pairs=pairs, name=name, **{"params": QUICK} | body)
    return api.finish(job)["result"]["dictionary"]


def download_pair(api, reference):
    return Pair.load(io.BytesIO(api.http.get(f"/v1/dictionaries/{reference}/data").content))


def import_pair(api, high_atoms=None, **query):
    """Store a bare pair, which needs no worker, and give its record."""
    high = scene(64, 64)[::8, ::8].reshape(-1, 31).T if high_atoms is None else high_atoms
    packed = io.BytesIO()
    np.savez(packed, high_atoms=high, low_atoms=high[::4])
    response = api.http.post("/v1/dictionaries", content=packed.getvalue(), params=query)
    assert response.status_code == 201, response.text
    return response.json()


def refused(response, status, *words, code=None):
    """Check that a response is a problem document whose detail has these words."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert problem["request_id"] == response.headers["x-request-id"]
    assert problem["code"] == (code or problem["code"])
    assert all(word in problem["detail"] for word in words), problem["detail"]
    return problem


@contextmanager
def hanging(server, cube):
    """Whatever reads a cube's values waits without end, as for a disk that hangs: they are a named pipe.

    A process that is suspended in the block and resumed after it opens the file anew, and goes on.
    """
    (strip,) = (server.folder / "store" / "data" / cube).iterdir()
    aside = strip.rename(server.folder / cube)
    os.mkfifo(strip)
    try:
        yield cube
    finally:
        aside.replace(strip)


@contextmanager
def held_back(server, step, **body):
    """Submit a large reconstruction. Until the block ends, one of its steps seems to be another worker's."""
    with server.queue() as redis:
        with server.frozen(*server.worker_family()):
            job = server.submit("reconstructions", **body)
            redis.set(lease := Task(job, step).lease, "another")
        yield job
        redis.delete(lease)


def leftovers(server):
    kept = {*server.ids("cubes"), *server.ids("dictionaries")}
    temporary = [
        path
        for name in ("scratch", "store/staging", "store/pending")
        for path in server.folder.glob(f"{name}/*")
    ]
    return temporary + [path for path in server.folder.glob("store/data/*") if path.name not in kept]
