"""One owner must not block the others, even on one worker."""

import io
import socket
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import numpy as np
import pytest
import tifffile

from tests.servers import Api, children, is_alive, npy, serve, small_disk, until
from tests.service.scenes import ENDLESS, QUICK, THE_CUBE, hanging, import_pair, refused, scene, seen, train

KEYS = "ann:ann-key,bob:bob-key"
QUOTA = 28_000_000
HEAVY = {"method": "omp", "params": {"sparsity": 32, "tolerance": 0}}


@pytest.fixture(scope="module")
def ann(tmp_path_factory):
    settings = {"API_KEYS": f"{KEYS},cyd:cyd-key", "MAX_QUEUED_JOBS": 90, "MAX_OWNER_BYTES": QUOTA}
    settings |= {"SMALL_JOB_BYTES": 1 << 20, "SMALL_JOB_WORK": 1e9}
    with serve(tmp_path_factory.mktemp("sharing") / "data", **settings) as server:
        yield server


@pytest.fixture
def bob(ann):
    other = Api(ann.url, "bob-key")
    with other.http:
        yield other
        for api in (ann, other):
            for job in api.http.get("/v1/jobs?state=queued,running").json()["items"]:
                api.http.post(f"/v1/jobs/{job['id']}/cancel")


def start(api, route, **body):
    job = api.submit(route, **body)
    until(lambda: api.job(job)["state"] == "running")
    return job


def test_a_long_training_holds_up_no_reconstruction_and_no_other_owners_training(ann, bob):
    pairs = [{"high": ann.upload(scene()), "low": ann.upload(seen())}]
    endless = start(ann, "trainings", pairs=pairs, params=ENDLESS)
    behind = ann.submit("trainings", pairs=pairs, params=QUICK)
    for api, pair in ((bob, train(bob)), (ann, import_pair(ann)["id"])):
        assert api.reconstruct(cube=api.upload(seen(100, 100)), dictionary=pair).shape == (100, 100, 31)
    assert [ann.job(job)["state"] for job in (endless, behind)] == ["running", "queued"]


def test_a_job_of_few_bytes_and_much_work_stays_out_of_the_small_lane(ann, bob):
    random = np.random.default_rng(0)
    pair = import_pair(ann, random.normal(size=(128, 2048)))["id"]
    body = {"cube": ann.upload(random.normal(size=(45, 45, 32))), "dictionary": pair}
    heavy = ann.submit("reconstructions", **HEAVY, **body)
    light = ann.submit("reconstructions", method="linear", **body)
    assert ann.steps(heavy)[0] == "plan"
    assert ann.steps(light) == ["whole"]


def test_one_owners_backlog_delays_no_other_and_neither_can_fill_the_queue(ann, bob):
    bodies = [{"cube": api.upload(seen()), "dictionary": import_pair(api)["id"]} for api in (ann, bob)]
    with ann.frozen(*ann.worker_family()):
        greedy = [ann.submit("reconstructions", **bodies[0]) for _ in range(30)]
        response = ann.http.post("/v1/reconstructions", json=bodies[0])
        refused(response, 429, "30 jobs", code="owner_queue_full")
        polite = bob.submit("reconstructions", **bodies[1])
        assert [api.http.get("/v1/me").json()["jobs"] for api in (ann, bob)] == [
            {"used": 30, "limit": 30},
            {"used": 1, "limit": 30},
        ]
    started = bob.finish(polite)["timings"]["started"]
    assert started < ann.finish(greedy[-1])["timings"]["started"]


def test_an_owner_with_nothing_queued_and_no_jobs_is_forgotten(ann, bob):
    bob.reconstruct(cube=bob.upload(seen()), dictionary=import_pair(bob)["id"])
    for job in bob.ids("jobs"):
        bob.http.delete(f"/v1/jobs/{job}")
    with ann.queue() as redis:
        until(lambda: not redis.keys("spectralift:waiting:*"))
        assert not redis.sismember("spectralift:owners", "bob")


def test_simultaneous_uploads_and_what_they_unpack_keep_to_the_quota(ann, bob):
    np.savez_compressed(packed := io.BytesIO(), cube=np.zeros((1000, 1000, 2), "f4"))
    cyd = Api(ann.url, "cyd-key")
    with cyd.http, ThreadPoolExecutor(6) as threads:
        answers = threads.map(lambda _: cyd.http.post("/v1/cubes", content=packed.getvalue()), range(6))
        stored = [answer.status_code for answer in answers].count(201)
        assert 1 <= stored <= 3
        assert cyd.http.get("/v1/me").json()["bytes"] == {"used": stored * 8_000_000, "limit": QUOTA}
        # It would store two bytes, but unpack more than the quota.
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            tifffile.imwrite(image := io.BytesIO(), np.ones((4000, 4000), "u2"))
            archive.writestr("a.tif", image.getvalue())
        response = cyd.http.post("/v1/cubes?window=0,0,1,1", content=packed.getvalue())
        refused(response, 507, code="owner_storage_full")


def test_one_owners_requests_leave_parsers_for_others_and_stop_when_they_are_dropped(ann, bob):
    pairs = [{"high": ann.upload(scene()), "low": ann.upload(seen())}]
    job, cube = ann.submit("trainings", pairs=pairs, params=ENDLESS), ann.upload(seen())
    paths = [f"/v1/jobs/{job}", f"/v1/cubes/{cube}/data"]
    (api,) = ann.parts("spectralift_service")
    with hanging(ann, cube):
        with ExitStack() as connections:
            for target in [f"{paths[0]}?wait=600", *[f"{paths[1]}?format=h5"] * 12]:
                connection = socket.create_connection(("127.0.0.1", httpx.URL(ann.url).port))
                request = f"GET {target} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ann-key\r\n\r\n"
                connections.enter_context(connection).sendall(request.encode())
            # Each request has a folder, and so has each parser that works.
            until(lambda: len(list(ann.folder.glob("scratch/*"))) == 12 + 2)
            bob.upload(THE_CUBE)
            parsers = children(api)
        until(lambda: [entry["status"] for entry in ann.logs() if entry.get("path") in paths] == [499] * 13)
        until(lambda: not any(ann.folder.glob("scratch/*")))
        ann.upload(THE_CUBE)
    assert any(map(is_alive, parsers))


def test_one_owner_cannot_take_or_reserve_the_disk_and_caches_give_way(tmp_path):
    folder = tmp_path / "data"
    with serve(folder, launcher=small_disk(folder, 40), API_KEYS=KEYS, WORKERS=0) as ann:
        bob = Api(ann.url, "bob-key")
        bodies = [
            {"cube": api.upload(seen(200, 200)), "dictionary": import_pair(api)["id"]} for api in (ann, bob)
        ]
        before = ann.http.get("/v1/me").json()["bytes"]
        assert seen(200, 200).nbytes < before["used"] < 2e6 < 15e6 < before["limit"] < 21e6
        while (response := ann.http.post("/v1/reconstructions", json=bodies[0])).is_success:
            pass
        refused(response, 507, "one owner", code="owner_storage_full")
        for headers in ({}, {"Idempotency-Key": "1"}):
            response = ann.http.post("/v1/cubes", content=npy(seen(400, 400)), headers=headers)
            refused(response, 507, code="owner_storage_full")
        bob.submit("reconstructions", **bodies[1])
        for job in ann.ids("jobs"):
            ann.http.post(f"/v1/jobs/{job}/cancel")
        assert ann.http.get("/v1/me").json()["bytes"]["used"] == before["used"]

        (exports := ann.inside(folder / "exports")).mkdir(exist_ok=True)
        for name in ("old", "middle", "new"):
            (exports / name).write_bytes(bytes(10 << 20))
            time.sleep(0.01)
        ann.upload(seen(400, 400))
        assert sorted(path.name for path in exports.iterdir()) == ["middle", "new"]
        bob.http.close()
