"""SIGKILL each process in the middle of uploads, trainings and reconstructions."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from signal import SIGKILL, SIGSEGV

import httpx
import numpy as np
import psutil
import pytest

import spectralift
from tests.servers import children, is_alive, npy, serve, small_disk, until
from tests.service.scenes import (
    ENDLESS,
    QUICK,
    download_pair,
    hanging,
    held_back,
    import_pair,
    leftovers,
    refused,
    scene,
    seen,
)

SETTINGS = {"LEASE_SECONDS": 3, "LEFTOVER_SECONDS": 2}
LOW = seen(400, 400, noise=0.02)


@pytest.fixture(scope="module")
def fragile(tmp_path_factory):
    """Whatever the tests do to it must leave nothing behind."""
    with serve(tmp_path_factory.mktemp("faults") / "data", **SETTINGS) as server:
        yield server
        until(lambda: not leftovers(server), 20)


@pytest.fixture(scope="module")
def trained():
    return spectralift.train([scene()], [seen()], **QUICK)


@contextmanager
def half_an_upload(server):
    body, earlier = npy(LOW), set(server.folder.glob("scratch/*/file"))
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)) as connection:
        head = f"POST /v1/cubes HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body[: len(body) // 2])
        until(lambda: set(server.folder.glob("scratch/*/file")) - earlier)
        yield


class Midway:
    """A service caught with a training and a reconstruction running, and another job waiting."""

    def __init__(self, server):
        self.pair, cube = import_pair(server)["id"], server.upload(seen())
        pairs = [{"high": server.upload(scene()), "low": server.upload(seen())}]
        self.before = {kind: set(server.ids(kind)) for kind in ("cubes", "dictionaries")}
        until(lambda: not server.horses())
        body = {"cube": cube, "dictionary": self.pair, "method": "block-tv"}
        with hanging(server, pairs[0]["high"]), hanging(server, cube):
            self.jobs = [server.submit("trainings", pairs=pairs, params=QUICK, name=self.pair)]
            self.jobs += [server.submit("reconstructions", **body) for _ in range(2)]
            until(lambda: all(server.job(job)["state"] == "running" for job in self.jobs[:2]))
            self.horses = [server.horse(), *server.lanes("small")]
            for horse in self.horses:
                horse.suspend()
        assert server.job(self.jobs[2])["state"] == "queued"

    def resume(self):
        for horse in self.horses:
            with suppress(psutil.NoSuchProcess):
                horse.resume()

    def check_outcome(self, server, trained):
        pair, slow, waiting = (server.finish(job)["result"] for job in self.jobs)
        assert set(server.ids("cubes")) - self.before["cubes"] == {slow["cube"], waiting["cube"]}
        assert set(server.ids("dictionaries")) - self.before["dictionaries"] == {pair["dictionary"]}
        np.testing.assert_allclose(
            download_pair(server, f"{self.pair}@1").high_atoms, trained.high_atoms, atol=1e-4
        )
        expected = spectralift.reconstruct(seen(), download_pair(server, self.pair), "block-tv")
        np.testing.assert_allclose(server.download(slow["cube"]), expected, atol=1e-4)


@pytest.mark.parametrize(
    "victim", ["jobs' processes", "spectralift_worker", "spectralift_service", "queue server"]
)
def test_accepted_jobs_survive_the_death_of_any_part(fragile, trained, victim):
    retries = fragile.metric("spectralift_retries_total")
    with half_an_upload(fragile):
        midway = Midway(fragile)
        if victim == "queue server":
            victims = [child for child in children(fragile.process) if child.name().endswith("-server")]
        else:
            victims = fragile.parts(victim) or midway.horses
        family = [member for process in victims for member in (process, *process.children(recursive=True))]
        for process in victims:
            process.kill()
        until(lambda: not any(map(is_alive, family)), 10)
    midway.resume()
    fragile.wait_until_ready()
    midway.check_outcome(fragile, trained)
    if midway.horses[0] in family:
        assert fragile.metric("spectralift_retries_total") == retries + 2


def test_accepted_jobs_survive_the_death_of_all_of_serve(tmp_path, trained):
    with serve(tmp_path / "data", **SETTINGS) as server, half_an_upload(server):
        midway, family = Midway(server), server.process.children(recursive=True)
        server.process.kill()
        until(lambda: not any(map(is_alive, family)), 10)
    with serve(tmp_path / "data", **SETTINGS) as server:
        midway.check_outcome(server, trained)
        assert server.metric("spectralift_retries_total") == 2
        until(lambda: not leftovers(server), 20)


def test_a_killed_strip_runs_again_and_nothing_shows_before_the_last_is_done(fragile):
    low, pair = seen(1100, 1000), import_pair(fragile)["id"]
    cube, retries = fragile.upload(low), fragile.metric("spectralift_retries_total")
    before = fragile.ids("cubes")
    with ExitStack() as hang:
        with held_back(fragile, "1", cube=cube, dictionary=pair, method="omp") as job:
            until(lambda: fragile.job(job)["progress"]["done"] == 2 and not fragile.horses())
            hang.enter_context(hanging(fragile, cube))
        (horse := fragile.horse()).suspend()
    assert fragile.ids("cubes") == before
    horse.kill()
    result = fragile.download(fragile.finish(job)["result"]["cube"], window="0,0,1100,16")
    expected = spectralift.reconstruct(low[:, :16], download_pair(fragile, pair), "omp")
    assert np.abs(result - expected).max() < 1e-5
    assert fragile.metric("spectralift_retries_total") == retries + 1


def test_an_upload_that_stalls_is_cleared_while_its_connection_stays_open(fragile):
    with half_an_upload(fragile):
        until(lambda: not any(fragile.folder.glob("scratch/*/file")), 20)


def test_only_a_job_that_keeps_dying_fails_and_says_why(fragile):
    pairs = [{"high": fragile.upload(scene()), "low": fragile.upload(seen())}]
    until(lambda: not fragile.horses())
    job, killed = fragile.submit("trainings", pairs=pairs, params=ENDLESS), []
    for _ in range(3):
        killed.append(fragile.horse(killed))
        killed[-1].kill()
    error = fragile.finish(job, "failed")["error"]
    assert (error["code"], "died 3 times" in error["detail"]) == ("worker_died", True)


def test_cancelling_a_small_job_stops_it_and_the_next_one_runs(fragile):
    body = {"cube": fragile.upload(seen()), "dictionary": import_pair(fragile)["id"]}
    lanes, before = fragile.lanes("small"), fragile.ids("cubes")
    with hanging(fragile, body["cube"]):
        job = fragile.submit("reconstructions", **body)
        until(lambda: fragile.job(job)["state"] == "running")
        assert fragile.http.post(f"/v1/jobs/{job}/cancel").json()["state"] == "cancelled"
        until(lambda: not all(map(is_alive, lanes)), 10)
    assert fragile.ids("cubes") == before
    assert fragile.reconstruct(window=[0, 0, 1, 1], **body).shape == (1, 1, 31)


@pytest.mark.parametrize(("death", "status", "cause"), [(SIGKILL, 503, "killed"), (SIGSEGV, 422, "crashed")])
def test_a_parser_that_dies_on_a_file_takes_only_that_call_with_it(fragile, death, status, cause):
    (api,) = fragile.parts("spectralift_service")
    cube, pair = fragile.upload(seen()), import_pair(fragile)["id"]
    before, pending = fragile.ids("cubes"), set(fragile.folder.glob("store/pending/*"))
    with ThreadPoolExecutor(1) as threads, hanging(fragile, cube):
        call = threads.submit(fragile.http.post, f"/v1/cubes/{cube}/simulate", json={"dictionary": pair})
        until(lambda: set(fragile.folder.glob("store/pending/*")) - pending, 20)
        for parser in children(api):
            parser.send_signal(death)
        refused(call.result(), status, cause)
    assert fragile.ids("cubes") == before
    np.testing.assert_array_equal(fragile.download(fragile.upload(seen())), seen())


def test_a_queue_that_is_down_gives_503_and_wiping_it_loses_no_cube_or_pair(fragile):
    body = {"cube": fragile.upload(seen()), "dictionary": import_pair(fragile, name="kept")["name"]}
    expected, redis = fragile.reconstruct(**body), fragile.queue()
    before = fragile.ids("cubes"), fragile.ids("dictionaries")
    redis.flushall()
    fragile.process.suspend()
    try:
        psutil.Process(redis.info()["process_id"]).kill()
        refused(fragile.http.post("/v1/reconstructions", json=body), 503, code="queue_unavailable")
        assert fragile.status() == 503
        assert fragile.metric("spectralift_queue_up") == 0
        assert (fragile.ids("cubes"), fragile.ids("dictionaries")) == before
    finally:
        fragile.process.resume()
    fragile.wait_until_ready()
    assert fragile.ids("jobs") == []
    np.testing.assert_array_equal(fragile.reconstruct(**body), expected)


def test_a_job_waits_for_a_store_that_is_down_without_using_up_its_attempts(fragile):
    body, data = (
        {"cube": fragile.upload(seen()), "dictionary": import_pair(fragile)["id"]},
        fragile.folder / "store/pending",
    )
    retries = fragile.metric("spectralift_retries_total")
    # With a file in the place of a folder, every write fails.
    aside = data.rename(fragile.folder / "pending")
    data.touch()
    try:
        refused(fragile.http.post("/v1/cubes", content=npy(seen())), 503, code="storage_unavailable")
        job = fragile.submit("reconstructions", **body)
        until(lambda: any(e.get("job_id") == job and "tried again" in e["message"] for e in fragile.logs()))
    finally:
        data.unlink()
        aside.rename(data)
    fragile.finish(job)
    assert fragile.metric("spectralift_retries_total") == retries


def test_a_full_disk_gives_507_and_the_service_recovers(tmp_path):
    folder = tmp_path / "data"
    with serve(folder, launcher=small_disk(folder, 24), **SETTINGS) as server:
        large, body = (
            server.upload(LOW),
            {"cube": server.upload(seen()), "dictionary": import_pair(server)["id"]},
        )
        refused(
            server.http.post("/v1/reconstructions", json=body | {"cube": large}), 507, "19.8 MB", "window"
        )
        server.reconstruct(**body | {"cube": large, "bands": [0]})
        refused(server.http.post("/v1/cubes", content=iter([npy(scene(500, 500))])), 507)

        spare = server.upload(seen())
        ballast = server.inside(folder / "ballast")
        with pytest.raises(OSError, match="No space"):
            ballast.write_bytes(bytes(24 << 20))
        refused(server.http.post("/v1/cubes", content=npy(seen())), 507)
        assert server.http.post("/v1/reconstructions", json=body).status_code in (503, 507)
        assert server.status() == 503
        until(lambda: "queue server ended" in server.log.read_text())
        assert server.http.delete(f"/v1/cubes/{spare}").status_code == 204
        ballast.unlink()
        server.wait_until_ready()
        assert server.reconstruct(**body).shape == (40, 50, 31)
        np.testing.assert_array_equal(server.download(large), LOW)
