import socket
import socketserver
import threading
import tracemalloc
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import spectralift
from spectralift import Client, Cube, InvalidInput, Pair
from spectralift.client import ServiceError
from tests.servers import free_port, serve

CUBE = np.arange(24, dtype=np.uint16).reshape(2, 3, 4)


def made(chunk, sent):
    return chunk.startswith((b"HTTP/1.1 201", b"HTTP/1.1 202"))


def midway(chunk, sent):
    return sent > 100_000


@contextmanager
def unreliable(url, breaks_at, times=1):
    """A client behind a relay to a real service. The relay hangs up `times` times in place of an answer."""
    port, left = int(url.rpartition(":")[2]), [None] * times

    def pump(source, sink, answers):
        sent = 0
        with suppress(OSError):
            while chunk := source.recv(1 << 16):
                if answers and left and breaks_at(chunk, sent):
                    left.pop()
                    break
                sink.sendall(chunk)
                sent += len(chunk)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as service:
                threading.Thread(target=pump, args=(self.request, service, False), daemon=True).start()
                pump(service, self.request, True)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        try:
            with Client(f"http://127.0.0.1:{relay.server_address[1]}", retries=1) as client:
                yield client
        finally:
            relay.shutdown()
    assert not left


def test_files_arrays_and_stored_cubes_give_the_library_s_result(client):
    scene = spectralift.read("scene.tif")
    expected = spectralift.reconstruct(scene, Pair.load("my-camera.npz"), method="block", block_size=8)
    stored = client.upload("scene.tif")
    for source in ("scene.tif", Path("scene.tif"), np.asarray(scene), scene, stored, stored.id):
        result = client.reconstruct(source, "my-camera", method="block", block_size=8)
        assert result.dtype == np.float32
        np.testing.assert_allclose(result, expected, atol=1e-5)


def test_a_local_pair_a_photo_s_gamma_and_numpy_options_reach_the_service(client):
    photo, pair, noise = spectralift.read("photo.png"), Pair.load("starter.npz"), np.full(3, 0.01)
    result = client.reconstruct(photo, pair, noise=noise, window=np.array([5, 6, 7, 8]), bands=np.arange(2))
    expected = spectralift.reconstruct(photo, pair, noise=noise)[5:12, 6:14, :2]
    np.testing.assert_allclose(result, expected, atol=1e-5)


@pytest.mark.parametrize(
    "array", [CUBE, CUBE.astype(">f4"), np.asfortranarray(CUBE), CUBE[::-1, :, ::2], CUBE.tolist()]
)
def test_an_array_comes_back_as_it_went(client, array):
    np.testing.assert_array_equal(client.download(client.upload(array)), array)


def test_what_is_known_of_a_cube_travels_with_it(client):
    known = {"wavelengths": (4e2, 5e2, 6e2, 7e2), "scale": 0.5, "nodata": 3, "crs": "EPSG:32633"}
    record = client.upload(Cube.from_array(CUBE, **known, transform=(10, 0, 5e5, 0, -10, 58e5)))
    assert {name: getattr(record, name) for name in known} == known
    assert record.transform == (10, 0, 5e5, 0, -10, 58e5)
    masked = client.download(client.upload(np.ma.masked_equal(CUBE, 5), layout="chw"))
    assert np.argwhere(np.isnan(masked)).tolist() == [[1, 1, 0]]


@pytest.mark.parametrize("given", ["cube.hdr", "cube.img"])
def test_envi_goes_up_by_either_file_and_comes_down_as_both(client, given):
    spectralift.write(CUBE, "cube.img")
    client.download(client.upload(given), "new/back.img", window=(0, 1, 2, 2))
    assert sorted(path.name for path in Path("new").iterdir()) == ["back.hdr", "back.img"]
    np.testing.assert_array_equal(spectralift.read("new/back.hdr"), CUBE[:, 1:])


def test_transfers_hold_no_second_copy(client):
    cube = np.ones((1024, 1024, 8), np.float32)
    tracemalloc.start()
    try:
        record = client.upload(cube)
        client.download(record, "big.npy")
        assert tracemalloc.get_traced_memory()[1] < cube.nbytes / 4
        client.download(record)
        assert tracemalloc.get_traced_memory()[1] < cube.nbytes * 1.25
    finally:
        tracemalloc.stop()


def test_training_reports_its_progress_and_names_the_pair(client):
    seen = []
    options = {"atoms": 16, "network_steps": 0, "patches": 50, "on_progress": seen.append}
    record = client.train("truth.tif", "scene.tif", name="a.b c?#%", **options)
    assert client.dictionary("a.b c?#%@1") == record
    assert client.export_dictionary(record).low_atoms.shape == (8, 16)
    assert seen[0].stage == "upload"
    assert seen[-1].stage != "upload"


def test_a_lost_answer_is_retried_and_nothing_is_made_twice(client, demo):
    cubes, jobs = len(list(client.cubes())), len(list(client.jobs()))
    spectralift.write(CUBE, "cube.img")
    for source in (CUBE, "cube.img", "scene.tif"):
        with unreliable(demo.url, made) as shaky:
            record = shaky.upload(source)
    assert len(list(client.cubes())) == cubes + 3
    with unreliable(demo.url, made) as shaky:
        job = shaky.wait(shaky.submit(record, "my-camera"))
    assert len(list(client.jobs())) == jobs + 1
    with unreliable(demo.url, midway) as shaky:
        np.testing.assert_array_equal(shaky.download(job.result.cube), client.download(job.result.cube))


def test_a_broken_download_leaves_the_old_file(client, demo, here):
    record, before = client.upload("truth.tif"), set(here.iterdir())
    with unreliable(demo.url, midway, times=2) as shaky, pytest.raises(ServiceError, match="does not answer"):
        shaky.download(record, "camera.csv", format="npy", overwrite=True)
    assert Path("camera.csv").read_text().startswith("wavelength")
    assert set(here.iterdir()) == before


def test_a_refusal_raises_the_problem_s_detail(client):
    with pytest.raises(ServiceError, match="has 4 bands, but the pair has 8") as refused:
        client.reconstruct(CUBE, "my-camera")
    assert (refused.value.status, refused.value.code) == (422, "band_mismatch")


def test_a_failed_job_raises_its_reason(client):
    with pytest.raises(ServiceError, match="no-data") as failed:
        client.train(np.full((20, 20, 4), np.nan), sensor={"bands": [0, 1]})
    assert failed.value.status is None


def test_mistakes_are_found_before_anything_is_uploaded(client):
    before = list(client.cubes())
    with pytest.raises(ServiceError, match="no such dictionary"):
        client.reconstruct("scene.tif", "..")
    with pytest.raises(InvalidInput, match="sparsty"):
        client.reconstruct("scene.tif", "my-camera", "omp", sparsty=2)
    with pytest.raises(InvalidInput, match=r"truth\.tif exists"):
        client.reconstruct("scene.tif", "my-camera", output="truth.tif")
    with pytest.raises(InvalidInput, match="is an input"):
        client.reconstruct("scene.tif", "my-camera", output="scene.tif", overwrite=True)
    assert list(client.cubes()) == before


def test_the_key_comes_from_the_caller_or_the_environment(idle, here, monkeypatch):
    with pytest.raises(ServiceError, match="SPECTRALIFT_API_KEY") as refused:
        Client(idle.url, "wrong").upload(CUBE)
    assert refused.value.status == 401
    monkeypatch.setenv("SPECTRALIFT_API_KEY", f"{idle.key}\n")
    assert Client(idle.url).upload(CUBE).owner == idle.owner


def test_a_timeout_leaves_a_job_and_an_interrupt_cancels_it(idle, here):
    def interrupt(progress):
        raise KeyboardInterrupt

    client = Client(idle.url, idle.key)
    job = client.submit("scene.tif", client.import_dictionary("my-camera.npz"))
    with pytest.raises(TimeoutError, match="still queued"):
        client.wait(job, timeout=0.1)
    with pytest.raises(KeyboardInterrupt):
        client.finish(job, interrupt)
    with pytest.raises(ServiceError, match="was cancelled"):
        client.wait(job)


def test_a_full_queue_is_waited_out_and_lists_run_over_pages(tmp_path, here, monkeypatch):
    with serve(tmp_path / "data", WORKERS=0, MAX_QUEUED_JOBS=1) as server, Client(server.url) as client:
        cube, pair = client.upload("scene.tif"), client.import_dictionary("my-camera.npz")
        first = client.submit(cube, pair)
        with pytest.raises(ServiceError) as full:
            Client(server.url, retries=0).submit(cube, pair)
        assert full.value.status == 429
        pauses = []
        clock = SimpleNamespace(sleep=lambda seconds: (pauses.append(seconds), client.cancel(first)))
        monkeypatch.setattr("spectralift.client.transport.time", clock)
        assert (client.submit(cube, pair).state, pauses) == ("queued", [5])
        ids = [cube.id, *(client.upload(CUBE).id for _ in range(101))]
        assert [record.id for record in client.cubes()] == ids[::-1]


def test_no_service_gives_a_plain_error():
    with pytest.raises(ServiceError, match="Is `spectralift serve` running"):
        Client(f"127.0.0.1:{free_port()}", retries=0).job("x")
