"""Parts that freeze or vanish without dying, and a queue server that is too old."""

import os
import re
import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import ExitStack, suppress

import psutil
import pytest

from spectralift.serving.queue_server import server_command
from spectralift.settings import Settings
from spectralift.store.stores import Stores, queue_socket
from spectralift_worker import tasks
from tests.servers import environment, is_alive, npy, program, serve, spectralift, until
from tests.service.scenes import (
    QUICK,
    hanging,
    held_back,
    import_pair,
    leftovers,
    refused,
    scene,
    seen,
)

SETTINGS = {"LEASE_SECONDS": 3, "STALL_SECONDS": 3, "LEFTOVER_SECONDS": 1, "SMALL_JOB_BYTES": 1 << 20}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("health") / "data", **SETTINGS) as started:
        import_pair(started, name="bare")
        yield started


def test_tasks_that_stop_computing_or_are_stopped_are_started_again_in_every_lane(server):
    until(lambda: not server.horses())
    retries = server.metric("spectralift_retries_total")
    cubes = [server.upload(seen()), server.upload(seen(100, 100))]
    pairs = [{"high": server.upload(scene()), "low": server.upload(seen())}]
    with hanging(server, pairs[0]["high"]):
        jobs = {server.submit("trainings", pairs=pairs, params=QUICK)}
        server.horse().suspend()
    with hanging(server, cubes[0]), hanging(server, cubes[1]):
        jobs |= {server.submit("reconstructions", cube=cube, dictionary="bare") for cube in cubes}
        until(
            lambda: jobs <= {entry.get("job_id") for entry in server.logs() if "frozen" in entry["message"]}
        )
    with server.frozen(*server.lanes(), *server.horses()):  # which frees an attempt that began meanwhile
        pass
    for job in jobs:
        server.finish(job)
    assert server.metric("spectralift_retries_total") >= retries + 3


@pytest.mark.parametrize("role", ["small", "large"])
def test_a_stopped_lane_shows_in_readyz_and_is_replaced(server, role):
    server.wait_until_ready()
    lanes = server.lanes(role)
    # With its parent stopped too, the lane stays for as long as the test needs.
    with server.frozen(*server.parts("spectralift_worker")):
        for lane in lanes:
            lane.suspend()
        until(lambda: role in server.http.get("/readyz").json().get("detail", ""), 30)
        low = seen() if role == "small" else seen(100, 100)
        job = server.submit("reconstructions", cube=server.upload(low), dictionary="bare")
    server.finish(job)
    until(lambda: not any(map(is_alive, lanes)))
    server.wait_until_ready()


def test_a_worker_that_resumes_after_a_cancel_leaves_no_strips(server):
    cube = server.upload(seen(100, 100))
    with ExitStack() as hang:
        with held_back(server, "0", cube=cube, dictionary="bare") as job:
            until(lambda: server.job(job)["progress"]["stage"] == "strips" and not server.horses())
            hang.enter_context(hanging(server, cube))
        horse = server.horse()
        until(lambda: horse.status() == psutil.STATUS_SLEEPING and not horse.cpu_percent(0.1))
        with server.frozen(*server.worker_family()):
            with server.frozen(horse):
                hang.close()
                assert server.http.post(f"/v1/jobs/{job}/cancel").json()["state"] == "cancelled"
                until(lambda: not leftovers(server))
            until(lambda: not is_alive(horse))
    until(lambda: not leftovers(server), 20)


def test_a_quick_strip_that_lands_after_a_cancel_and_its_sweep_is_cleared(server, monkeypatch):
    stores = Stores(Settings(data_dir=server.folder, leftover_seconds=3600))
    put = stores.objects.put_array

    def late(*arguments):
        server.http.post(f"/v1/jobs/{job}/cancel")
        until(lambda: not leftovers(server))
        put(*arguments)
        landed.append(arguments)

    monkeypatch.setattr(stores.objects, "put_array", late)
    landed = []
    with held_back(server, "0", cube=server.upload(seen(100, 100)), dictionary="bare") as job:
        until(lambda: server.job(job)["progress"]["stage"] == "strips" and not server.horses())
        tasks.given.set((stores, stores.jobs.find(job)))
        tasks.run(job, "0")
    assert landed
    until(lambda: not leftovers(server), 20)


def test_a_stray_that_is_noted_during_a_clearing_is_cleared_too(server):
    jobs, settled = Stores(Settings(data_dir=server.folder)).jobs, []
    id = server.submit("reconstructions", cube=server.upload(seen()), dictionary="bare")
    server.finish(id)
    with server.frozen(*server.parts("spectralift_service")):
        jobs.note_strays(job := jobs.find(id))
        jobs.clear_strays(lambda *_: jobs.note_strays(job))
        jobs.clear_strays(lambda _, cube: settled.append(cube))
    assert {*settled} == {*job.outputs}


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_a_store_whose_folder_vanishes_gives_503_and_jobs_wait(server, mount_point_stays):
    store, cube = server.folder / "store", server.upload(seen(100, 100))
    server.wait_until_ready()
    with server.frozen(*server.worker_family()):
        job = server.submit("reconstructions", cube=cube, dictionary="bare")
        away = store.rename(server.folder / "away")
        if mount_point_stays:
            store.mkdir()
    try:
        until(lambda: any(e.get("job_id") == job and "tried again" in e["message"] for e in server.logs()))
        for path in ("/v1/cubes", f"/v1/cubes/{cube}", "/v1/dictionaries/bare"):
            refused(server.http.get(path), 503, "folder is missing", code="storage_unavailable")
        refused(server.http.post("/v1/cubes", content=npy(seen())), 503, "folder is missing")
        assert server.status() == 503
        assert (store.exists(), list(store.glob("*"))) == (mount_point_stays, [])
    finally:
        away.replace(store)
    server.finish(job)


def test_a_training_that_ends_while_the_store_is_away_is_kept(server):
    staging, pairs = (
        server.folder / "store/staging",
        [{"high": server.upload(scene()), "low": server.upload(seen())}],
    )
    # With a file in the place of this folder, the store can be read but not written.
    away = staging.rename(server.folder / "away")
    staging.touch()
    try:
        job = server.submit("trainings", pairs=pairs, params=QUICK)
        until(lambda: any("waits for the store" in entry["message"] for entry in server.logs()))
    finally:
        staging.unlink()
        away.rename(staging)
    assert server.steps(job) == ["train"]
    assert not [e for e in server.logs() if e.get("job_id") == job and "tried again" in e["message"]]


@pytest.mark.parametrize(("version", "there"), [("6.0.16", "queue"), ("6.2.5", "queue/appendonlydir")])
def test_a_redis_on_the_path_that_is_too_old_for_rq_or_the_log_is_passed_over(
    tmp_path, monkeypatch, version, there
):
    (tmp_path / there).mkdir(parents=True)
    real = shutil.which("valkey-server") or program("redis-server")
    for name in ("valkey-server", "redis-server"):
        (tmp_path / name).write_text(f"#!/bin/sh\necho 'Redis server v={version} sha=00000000:0 bits=64'")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert server_command(tmp_path)[0] == real


def test_an_old_redis_at_the_url_is_refused_in_plain_words(server, tmp_path):
    class Disguise(socketserver.BaseRequestHandler):
        """Relays to the real server, and gives its version as 6.0."""

        def handle(self):
            with socket.socket(socket.AF_UNIX) as real, suppress(OSError):
                real.connect(str(queue_socket(server.folder)))
                while command := self.request.recv(1 << 16):
                    real.sendall(command)
                    answer = real.recv(1 << 16)
                    self.request.sendall(re.sub(rb"redis_version:\d\.\d", b"redis_version:6.0", answer))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Disguise) as old:
        threading.Thread(target=old.serve_forever, args=(0.05,), daemon=True).start()
        env = environment(REDIS_URL=f"redis://127.0.0.1:{old.server_address[1]}", DATA_DIR=tmp_path, PORT=0)
        for command in ("serve", "worker"):
            run = subprocess.run(spectralift(command), env=env, capture_output=True, text=True, timeout=60)
            assert run.returncode
            assert re.search(r"is Redis 6\.0.*needs Redis 6\.2", " ".join(run.stderr.split()))
        old.shutdown()
