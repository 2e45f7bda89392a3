"""What earlier releases stored or left unfinished."""

import json
import shutil
from pathlib import Path

import numpy as np

from spectralift import Client, Cube, reconstruct
from tests.servers import serve, until
from tests.service.scenes import WAVELENGTHS, download_pair, import_pair, leftovers, seen


def test_a_folder_of_format_version_1_opens_and_its_unfinished_jobs_ask_to_be_submitted_again(tmp_path):
    """Never write these folders anew. The second holds what unfinished jobs added to the first."""
    for name in ("format-1", "format-1-unfinished"):
        shutil.copytree(Path(__file__).with_name(name), tmp_path / "data", dirs_exist_ok=True)
    with serve(tmp_path / "data", WORKERS=0, LEFTOVER_SECONDS=1) as server:
        ids = server.ids("jobs")
        assert all("Submit it again" in server.finish(id, "failed")["error"]["detail"] for id in ids[:3])
        assert server.metric("spectralift_jobs_active") == 0
        *reconstructions, training = map(server.job, ids[3:])
        record = server.http.get("/v1/dictionaries/camera@1").json()
        assert (record["id"], record["high"]["wavelengths"]) == (
            training["result"]["dictionary"],
            WAVELENGTHS,
        )
        assert import_pair(server, name="camera")["version"] == 2
        pair = download_pair(server, "camera@1")
        noisy, clean = (
            (server.download(job["request"]["cube"], dtype="float32"), server.download(job["result"]["cube"]))
            for job in reconstructions
        )
        until(lambda: not leftovers(server), 20)
    np.testing.assert_allclose(clean[0][6:], seen(10, 12, seed=9)[6:] ** 2, atol=1e-4)
    assert np.argwhere(np.isnan(clean[1]).any(axis=2)).tolist() == [[1, 2], [4, 5]]
    # What the network takes as input is part of the format too.
    assert pair.record.clean.weight > 0
    np.testing.assert_allclose(reconstruct(clean[0], pair), clean[1], atol=1e-4)
    # The stored result is that of a denoiser with a network, which is no longer used.
    assert np.abs(reconstruct(noisy[0], pair) - noisy[1]).mean() < 0.005


def test_a_job_whose_work_an_earlier_release_wrote_differently_asks_to_be_submitted_again(service, pair):
    with service.frozen(*service.worker_family()), service.queue() as redis:
        job = service.submit("reconstructions", cube=service.upload(seen()), dictionary="camera")
        key = f"spectralift:job:{job}"
        redis.set(key, json.dumps(json.loads(redis.get(key)) | {"format_version": 1}))
        redis.hset(f"{key}:notes", "work", '{"reference": null}')
    assert "Submit it again" in service.finish(job, "failed")["error"]["detail"]


def test_a_store_of_format_version_2_opens(tmp_path):
    """Never write this folder anew. It has a pair, and results as float32 and as 16-bit coefficients."""
    sample = Path(__file__).with_name("format-2")
    shutil.copytree(sample / "store", tmp_path / "data" / "store")
    expected = np.load(sample / "results.npz")
    with serve(tmp_path / "data", WORKERS=0) as server:
        for cube, spectra in expected.items():
            np.testing.assert_allclose(server.download(cube), spectra, atol=1e-4 * np.nanmax(spectra))
        (upload,) = set(server.ids("cubes")) - set(expected)
        low, pair = server.download(upload), download_pair(server, "camera@1")
    for method, spectra in zip(("auto", "linear"), expected.values(), strict=False):
        np.testing.assert_allclose(reconstruct(low, pair, method), spectra, atol=1e-4)


def test_a_store_of_format_version_3_opens(tmp_path):
    """Never write this folder anew. It has a pair, two pixel sizes, and a result with errors by band."""
    sample = Path(__file__).with_name("format-3")
    shutil.copytree(sample / "store", tmp_path / "data" / "store")
    expected = np.load(sample / "results.npz")
    with serve(tmp_path / "data", WORKERS=0) as server, Client(server.url) as client:
        (upload,) = client.cubes(origin="uploaded")
        assert upload.pixel_sizes == (1, 1, 1, 1, 1, 1, 2, 2)
        for name, values in expected.items():
            (cube,) = client.cubes(name)
            assert server.status(f"/v1/cubes/{cube.id}/basis") == 200
            np.testing.assert_allclose(client.download(cube), values, atol=1e-4 * values.max())
        low = Cube.from_array(client.download(upload), pixel_sizes=upload.pixel_sizes)
        result = reconstruct(low, client.export_dictionary("camera@1"))
    np.testing.assert_allclose(result, expected["result"], atol=1e-3)
