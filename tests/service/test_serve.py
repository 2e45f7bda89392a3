"""`spectralift serve` itself: starting, stopping, and where it runs from."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from standardwebhooks import Webhook

from spectralift import Client, Cube
from tests.servers import children, environment, is_alive, npy, serve, spectralift, until
from tests.service.scenes import (
    ENDLESS,
    QUICK,
    THE_CUBE,
    WAVELENGTHS,
    import_pair,
    refused,
    scene,
    seen,
    train,
)


def refusal(*arguments, **settings):
    run = subprocess.run(
        spectralift(*arguments), env=environment(**settings), capture_output=True, text=True, timeout=60
    )
    assert run.returncode
    assert "Traceback" not in run.stderr
    return " ".join(run.stderr.split())


def test_a_second_serve_on_one_folder_is_refused(service):
    assert "Another `spectralift serve`" in refusal("serve", "--port", 0, "--data-dir", service.folder)
    assert service.status() == 200


def test_a_taken_port_or_a_wrong_setting_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal("serve", "--port", taken.getsockname()[1], "--data-dir", tmp_path)
    assert "SPECTRALIFT_MAX_ATOMS" in refusal("serve", "--data-dir", tmp_path, MAX_ATOMS="many")
    assert "AWS_ACCESS_KEY_ID" in refusal("worker", "--data-dir", tmp_path, STORAGE_URL="s3://bucket")


def test_the_api_process_loads_no_kernel_and_no_file_parser(service, pair):
    service.http.get(f"/v1/cubes/{service.upload(scene(), wavelengths=WAVELENGTHS)}/data?format=tif")
    service.http.get("/v1/sensors")
    with Client(service.url) as client:
        low = Cube.from_array(seen(), crs="EPSG:32633", transform=(10, 0, 500_000, 0, -10, 0))
        truth = Cube.from_array(scene(), crs="EPSG:32733", transform=(10, 0, 500_000, 0, -10, 10_000_000))
        job = client.submit(low, "camera", reference=truth, bounds=(15, -1, 15.001, 0), crs="EPSG:4326")
        assert client.wait(job).result.metrics.pixels == 40 * 12
    (api,) = service.parts("spectralift_service")
    libraries = " ".join(region.path for region in api.memory_maps())
    assert "pydantic_core" in libraries
    assert not [name for name in ("llvmlite", "rasterio", "h5py") if name in libraries]


def test_a_restart_keeps_everything_and_compiles_nothing(tmp_path, service, site):
    site.answers["/restart"] = [500] * 100
    with serve(tmp_path / "data", WORKERS=0, ALLOWED_URLS=site.url) as server:
        pair, cube = import_pair(server, name="kept"), server.upload(seen())
        waiting = server.submit("reconstructions", cube=cube, dictionary="kept")
        cancelled = server.submit(
            "reconstructions", cube=cube, dictionary="kept", webhook=f"{site.url}/restart"
        )
        server.http.post(f"/v1/jobs/{cancelled}/cancel")
        webhook = Webhook(server.http.get("/v1/webhook-secret").json()["secret"])
        until(lambda: site.calls["/restart"])
    site.answers["/restart"], site.calls["/restart"] = [], []

    env = {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
    with serve(tmp_path / "data", env=env, ALLOWED_URLS=site.url) as server:
        start = server.log.read_text()
        assert "[cache] data loaded" in start
        assert "[cache] data saved" not in start
        assert server.http.get("/v1/dictionaries/kept@1").json() == pair
        server.finish(waiting)
        trained = train(server, params=QUICK | {"network_steps": 5})
        counts, noisy = server.upload((seen() * 1000).astype("u2")), server.upload(seen(noise=0.05))
        for method in ("auto", "linear", "omp", "block", "block-tv"):
            for source in (cube, counts, noisy):
                extras = {"expected_error": True, "codes": method not in ("auto", "linear")}
                server.reconstruct(cube=source, dictionary=trained, method=method, **extras)
        assert "[cache]" not in server.log.read_text().removeprefix(start)

        assert webhook.verify(*until(lambda: site.calls["/restart"])[0])["type"] == "job.cancelled"
        running = server.submit("trainings", pairs=[{"high": cube, "low": cube}], params=ENDLESS)
        until(lambda: server.job(running)["progress"]["stage"] != "queued")
        family = server.process.children(recursive=True)
        server.process.terminate()
        assert server.process.wait(10) == 0
        assert not any(map(is_alive, family))

    with serve(tmp_path / "data", WORKERS=0) as server:
        assert server.metric('spectralift_queue_depth{lane="training"}') == 1


def test_it_runs_from_an_installed_wheel_fetches_a_queue_server_and_copes_with_a_deep_folder(tmp_path):
    root, site = Path(__file__).parents[2], tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile"]
    subprocess.run([*install, "--target", site, root], check=True)
    assert (site / "spectralift_worker" / "__main__.py").exists()
    page = site / "spectralift_service" / "web" / "index.html"
    page.write_text(page.read_text() + "<!-- installed -->")
    path = [part for part in os.get_exec_path() if not any(Path(part).glob("[rv]*-server"))]
    env = {"PYTHONPATH": str(site), "PATH": os.pathsep.join(path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    with serve(tmp_path / ("deep 100% #1 " * 8) / ("folder" * 20), env=env, WORKERS=0) as server:
        assert server.http.get("/").text.endswith("<!-- installed -->")
        np.testing.assert_array_equal(server.download(server.upload(THE_CUBE), bands="0,1,2,3"), THE_CUBE)
        assert server.ids("jobs") == []
        assert any(child.exe().startswith(str(tmp_path / "cache")) for child in server.process.children())
        (site / "spectralift_service" / "parsers.py").write_text("raise ImportError")
        for parser in children(*server.parts("spectralift_service")):
            parser.kill()
        until(lambda: "a parser process ended" in server.log.read_text())
        refused(server.http.post("/v1/cubes", content=npy(THE_CUBE)), 503, "No parser process starts")


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    limits = {"PARSERS": 1, "PARSER_SECONDS": 2, "RETENTION_DAYS": 2 / 86400, "LEFTOVER_SECONDS": 1}
    with serve(tmp_path_factory.mktemp("impatient") / "data", WORKERS=0, **limits) as server:
        yield server


def test_a_parser_that_hangs_is_replaced(impatient):
    impatient.upload(THE_CUBE)
    (parser,) = children(*impatient.parts("spectralift_service"))
    parser.suspend()
    refused(impatient.http.post("/v1/cubes", content=npy(THE_CUBE)), 422, "2 s")
    np.testing.assert_array_equal(impatient.download(impatient.upload(THE_CUBE)), THE_CUBE)
    assert not is_alive(parser)


def test_a_retention_expires_cubes_and_ended_jobs_but_not_pairs_or_what_jobs_need(impatient):
    pair, needed = import_pair(impatient)["id"], impatient.upload(seen())
    waiting, ended = (impatient.submit("reconstructions", cube=needed, dictionary=pair) for _ in range(2))
    impatient.http.post(f"/v1/jobs/{ended}/cancel")
    assert impatient.upload(THE_CUBE) in impatient.ids("cubes")
    until(lambda: impatient.ids("cubes") == [needed] and impatient.ids("jobs") == [waiting], 20)
    assert impatient.ids("dictionaries") == [pair]
