"""The compose files' commands and variables, run as local processes: API, workers, Valkey and SeaweedFS."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import spectralift
from spectralift.serving.keys import generated_key
from spectralift.settings import Settings
from spectralift.store.cubes import Cubes
from spectralift.store.errors import Unavailable
from spectralift.store.index import Query
from spectralift.store.objects import open_objects
from spectralift.store.records import id_prefix, new_id
from tests import servers
from tests.servers import START_SECONDS, Api, environment, free_port, npy, program, running, until
from tests.service.scenes import THE_CUBE, download_pair, import_pair, refused, seen, train

ROOT = Path(__file__).parents[2]
FILES = ["docker-compose.yml", "docker-compose.s3.yml"]


def services(files):
    options = [part for name in files for part in ("-f", ROOT / name)]
    return json.loads(
        subprocess.check_output([program("docker-compose"), *options, "config", "--format=json"])
    )["services"]


class Deployment:
    """Stands in for the engine: containers' names become loopback ports, and their volumes folders."""

    def __init__(self, files, folder, stack):
        self.services, self.folder, self.stack = services(files), folder, stack
        self.ports = {"queue": free_port(), "s3": free_port()}

    def volume(self, name, replica=0):
        shared = [volume["source"] for volume in self.services[name].get("volumes", ())]
        path = self.folder / (shared[0] if shared else f"{name}-{replica}")
        path.mkdir(exist_ok=True)
        return path

    def start(self, name, *options, replica=0, **settings):
        def local(text):
            text = re.sub(r"//(queue|s3):\d+", lambda match: f"//127.0.0.1:{self.ports[match[1]]}", text)
            return text.replace("/data", str(self.volume(name, replica))).replace("-ip=s3", "-ip=127.0.0.1")

        service = self.services[name]
        first, *rest = map(local, (service.get("entrypoint") or []) + service["command"])
        command = servers.spectralift(*rest) if first == "spectralift" else [program(first), *rest]
        variables = environment(**settings) | {k: local(v) for k, v in service.get("environment", {}).items()}
        log = self.folder / f"{name}-{replica}.log"
        return self.stack.enter_context(running([*command, *options], log, env=variables, cwd=self.folder))

    def start_queue(self):
        self.start("queue", "--bind", "127.0.0.1", "--port", str(self.ports["queue"]))

    def start_s3(self):
        parts = ["master.port", "volume.port", "filer.port"]
        ports = [f"-{part}={free_port()}" for part in (*parts, *(f"{p}.grpc" for p in (*parts, "s3.port")))]
        sockets = [f"-{part}.localSocket={part}.sock" for part in ("filer", "s3")]
        process = self.start("s3", f"-s3.port={self.ports['s3']}", *ports, *sockets)
        # It would take many seconds to stop gently.
        self.stack.callback(process.kill)
        return process

    def start_apis(self, count=1, **settings):
        ports = [free_port() for _ in range(count)]
        for replica, port in enumerate(ports):
            self.start("api", replica=replica, PORT=port, **settings)
        for replica, port in enumerate(ports):
            stranger = Api(f"http://127.0.0.1:{port}")
            until(lambda stranger=stranger: stranger.status("/healthz") == 200)
            assert stranger.status("/v1/cubes") == 401
            assert "spectralift key" in (self.folder / f"api-{replica}.log").read_text()
        return [Api(f"http://127.0.0.1:{port}", generated_key(self.volume("api"))) for port in ports]


@pytest.mark.parametrize("files", [FILES[:1], FILES])
def test_only_the_api_is_published_on_loopback_and_workers_can_be_scaled(files):
    found = services(files)
    assert [(name, port["host_ip"]) for name in found for port in found[name].get("ports", ())] == [
        ("api", "127.0.0.1")
    ]
    assert "container_name" not in found["worker"]


@pytest.fixture(scope="module")
def with_s3(tmp_path_factory):
    """A deployment of which only SeaweedFS runs. It takes its first write some 15 s later."""
    with ExitStack() as stack:
        deployment = Deployment(FILES, tmp_path_factory.mktemp("s3"), stack)
        deployment.s3 = deployment.start_s3()
        yield deployment


@pytest.mark.usefixtures("with_s3")  # which warms up meanwhile
def test_the_plain_deployment_trains_and_reconstructs(tmp_path):
    with ExitStack() as stack:
        deployment = Deployment(FILES[:1], tmp_path, stack)
        deployment.start_queue()
        deployment.start("worker")
        (api,) = deployment.start_apis()
        until(lambda: api.status() == 200, START_SECONDS)
        pair = train(api)
        result = api.reconstruct(cube=api.upload(seen()), dictionary=pair)
        np.testing.assert_allclose(
            result, spectralift.reconstruct(seen(), download_pair(api, pair)), atol=1e-5
        )


@pytest.fixture(scope="module")
def on_s3(with_s3):
    """Two APIs and two workers that share only Valkey and SeaweedFS."""
    with_s3.start_queue()
    for replica in range(2):
        with_s3.start("worker", replica=replica)
    api, _ = with_s3.apis = with_s3.start_apis(2, ALLOWED_URLS="s3://scenes/open")
    until(lambda: api.status() == 200 and api.metric("spectralift_workers") == 2, START_SECONDS, 0.1)
    return with_s3


def test_workers_with_no_shared_disk_split_a_large_job_over_s3(on_s3):
    first, second = on_s3.apis
    pair, low = train(first, "camera"), np.tile(seen(1100, 40, noise=0.01), (1, 25, 1))
    body = {"cube": first.upload(low), "dictionary": "camera", "method": "block", "params": {"noise": 0.01}}
    cube = first.finish(job := second.submit("reconstructions", **body))["result"]["cube"]
    expected = spectralift.reconstruct(low[:, :240], download_pair(second, pair), "block", noise=0.01)
    assert np.abs(second.download(cube, window="0,0,1100,240") - expected).max() < 1e-5
    np.testing.assert_allclose(first.download(cube, window="360,5,20,7"), expected[360:380, 5:12], atol=1e-5)
    assert second.http.get(f"/v1/cubes/{cube}/preview.png?band=3&size=64").status_code == 200
    assert all(job in (on_s3.folder / f"worker-{replica}.log").read_text() for replica in range(2))
    assert not list(on_s3.folder.glob("*/store"))
    assert second.http.delete(f"/v1/cubes/{cube}").status_code == 204
    assert cube not in first.ids("cubes")


def test_imports_through_two_apis_at_once_get_distinct_versions(on_s3):
    with ThreadPoolExecutor(6) as threads:
        records = list(threads.map(lambda api: import_pair(api, name="raced"), on_s3.apis * 4))
    assert sorted(record["version"] for record in records) == list(range(1, 9))


def bucket(deployment, monkeypatch, name="spectralift", secret="spectralift-local"):
    variables = {"ENDPOINT_URL": f"http://127.0.0.1:{deployment.ports['s3']}", "ACCESS_KEY_ID": "spectralift"}
    for variable, value in (variables | {"SECRET_ACCESS_KEY": secret}).items():
        monkeypatch.setenv(f"AWS_{variable}", value)
    return Cubes(open_objects(Settings(storage_url=f"s3://{name}")))


def test_a_file_is_fetched_from_a_bucket_with_the_services_credentials(on_s3, monkeypatch):
    api, objects = on_s3.apis[0], bucket(on_s3, monkeypatch, "scenes").objects
    objects.create("open/a b.npy", npy(THE_CUBE))
    cube = api.http.post("/v1/cubes", json={"url": "s3://scenes/open/a b.npy", "window": [1, 0, 1, 3]}).json()
    np.testing.assert_array_equal(api.download(cube["id"]), THE_CUBE[1:])
    refused(api.http.post("/v1/cubes", json={"url": "s3://scenes/open/none"}), 422, "404")


def test_a_missing_bucket_and_refused_credentials_are_named(on_s3, monkeypatch):
    for wrong, code in (({"name": "misspelt"}, "bucket_missing"), ({"secret": "stale"}, "storage_forbidden")):
        cubes = bucket(on_s3, monkeypatch, **wrong)
        for call, argument in ((cubes.get, new_id()), (cubes.page, Query())):
            with pytest.raises(Unavailable) as raised:
                call("ann", argument)
            assert raised.value.code == code


def test_lists_on_s3_reach_records_of_every_age(on_s3, monkeypatch):
    cubes, ids = bucket(on_s3, monkeypatch), [id_prefix(time.time() - 30**n) + "0" * 18 for n in range(7)]
    for id in ids:
        cubes.add("ann", id, spectralift.Cube.from_array(THE_CUBE), f"{id}.npy")
    first = cubes.page("ann", Query(limit=3))
    rest = cubes.page("ann", Query(search=".NPY", cursor=first.next))
    assert [record.id for record in first.items + rest.items] == ids
    assert ("ann" in cubes.owners(), cubes.stored_bytes("ann")) == (True, 7 * THE_CUBE.nbytes)


def test_a_store_that_hangs_gives_503_and_the_service_recovers(on_s3):
    api = on_s3.apis[0]
    cube = api.upload(seen())
    on_s3.s3.suspend()
    try:
        with ThreadPoolExecutor(3) as threads:
            ready, *calls = (
                threads.submit(api.http.get, "/readyz"),
                threads.submit(api.http.get, f"/v1/cubes/{cube}/data"),
                threads.submit(api.http.post, "/v1/cubes", content=npy(seen())),
            )
    finally:
        on_s3.s3.resume()
    refused(ready.result(), 503)
    for call in calls:
        refused(call.result(), 503, code="storage_unavailable")
    until(lambda: api.status() == 200)
    np.testing.assert_array_equal(api.download(cube), seen())
