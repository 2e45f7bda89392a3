"""What earlier releases stored or left unfinished."""

import shutil
from pathlib import Path

import numpy as np

from spectralift import reconstruct
from tests.servers import serve, until
from tests.service.scenes import download_pair, leftovers


def test_waiting_and_half_done_jobs_of_format_version_1_are_finished(tmp_path):
    """Never write these folders anew. The second holds what unfinished jobs added to the first."""
    for name in ("format-1", "format-1-unfinished"):
        shutil.copytree(Path(__file__).with_name(name), tmp_path / "data", dirs_exist_ok=True)
    with serve(tmp_path / "data", LEFTOVER_SECONDS=1) as server:
        training, waiting, half_done = map(server.finish, server.ids("jobs")[:3])
        assert server.http.get("/v1/dictionaries/camera@2").json()["job"] == training["id"]
        low, pair = (
            server.download(waiting["request"]["cube"], dtype="float32"),
            download_pair(server, "camera@1"),
        )
        part, whole = (server.download(job["result"]["cube"]) for job in (waiting, half_done))
        np.testing.assert_allclose(part, reconstruct(low, pair, "omp")[6:9, 2:6][..., [0, 5]], atol=1e-4)
        np.testing.assert_allclose(whole, reconstruct(low, pair, "linear"), atol=1e-4)
        assert server.http.get("/v1/me").json()["jobs"]["used"] == 0
        until(lambda: not leftovers(server), 20)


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
