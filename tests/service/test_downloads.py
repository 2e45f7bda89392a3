"""Results that are stored as coefficients, and files that are sent while they are made."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

import spectralift
from spectralift import Client, Pair
from spectralift.analysis.previews import preview_png
from tests.service.scenes import refused

RANDOM = np.random.default_rng(0)
HIGH = RANDOM.random((200, 60))
PAIR = Pair.from_atoms(HIGH, HIGH[::10])
LOW = (RANDOM.dirichlet(np.full(60, 0.1), (150, 140)) @ HIGH[::10].T).astype(np.float32)
LOW[7, 9] = np.nan


@pytest.fixture(scope="module")
def result(service):
    """A stored result whose pair and input are gone, and the library's own."""
    with Client(service.url) as client:
        cube, pair = client.upload(LOW), client.import_dictionary(PAIR)
        made = client.wait(client.submit(cube, pair)).result.cube
        client.delete(cube)
        client.delete(pair)
    return made, spectralift.reconstruct(LOW, PAIR)


def close(found, expected, share=1e-4):
    np.testing.assert_allclose(found, expected, atol=share * np.nanmax(expected), rtol=0)


def test_a_result_takes_a_small_part_of_its_size_and_outlives_its_pair_and_input(service, result):
    cube, expected = result
    stored = sum(file.stat().st_size for file in (service.folder / "store" / "data" / cube).iterdir())
    assert stored < 0.1 * expected.nbytes
    close(service.download(cube), expected)
    close(service.download(cube, window="120,5,20,9", bands="199,3"), expected[120:140, 5:14, [199, 3]])
    close(service.http.get(f"/v1/cubes/{cube}/spectrum?row=149&column=1").json()["values"], expected[149, 1])


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_a_geotiff_resumes_and_leaves_no_copy(service, result, dtype):
    cube, expected = result
    path = f"/v1/cubes/{cube}/data?format=tif&dtype={dtype}"
    start = service.http.get(path, headers={"range": "bytes=0-2999999"})
    rest = service.http.get(path, headers={"range": "bytes=3000000-", "if-range": start.headers["etag"]})
    assert (start.status_code, rest.status_code) == (206, 206)
    assert start.content + rest.content == service.http.get(path).content
    values = np.moveaxis(tifffile.imread(io.BytesIO(start.content + rest.content)), 0, 2)
    close(values if dtype == "float32" else np.where(values == -32768, np.nan, values * 5e-5), expected)
    other = service.http.get(
        f"{path}&bands=0", headers={"range": "bytes=9-", "if-range": start.headers["etag"]}
    )
    assert other.status_code == 200
    assert not list(service.folder.glob(f"exports/{cube}*"))


def test_a_step_that_is_too_fine_is_refused_before_any_byte_is_sent(service, result):
    asked = service.http.get(f"/v1/cubes/{result[0]}/data?format=tif&dtype=int16&scale=1e-6")
    refused(asked, 422, "Give a larger scale")


def test_the_coefficients_times_the_basis_are_the_spectra(service, result):
    cube, expected = result
    basis = np.array(service.http.get(f"/v1/cubes/{cube}/basis").json()["rows"])
    pixels = np.load(io.BytesIO(service.http.get(f"/v1/cubes/{cube}/coefficients?window=5,6,7,8").content))
    coefficients = np.dstack([pixels["leading"], pixels["rest"] * pixels["step"][..., None]])
    close(coefficients @ basis, expected[5:12, 6:14])
    refused(service.http.get(f"/v1/cubes/{service.upload(LOW)}/basis"), 404, code="no_basis")


def test_the_client_expands_a_result_into_its_file(service, result, tmp_path):
    cube, expected = result
    with Client(service.url) as client:
        file = client.download(cube, tmp_path / "part.hdr", window=(3, 4, 140, 130), bands=[5, 50])
    close(spectralift.read(file).values(), expected[3:143, 4:134, [5, 50]])


def test_the_client_expands_errors_by_band_as_the_service_does(service, tmp_path):
    with Client(service.url) as client:
        errors = client.wait(client.submit(LOW[:20, :20], PAIR, expected_error="bands")).result.expected_error
        file = client.download(errors, tmp_path / "errors.npy")
    expected = spectralift.Reconstruction(LOW[:20, :20], PAIR, expected_error="bands").expected_error
    for found in (np.load(file), service.download(errors)):
        close(found, np.asarray(expected), 1e-2)


def test_a_large_result_is_previewed_from_its_overview(service):
    low = np.tile(LOW[:9], (1, 30, 1))
    with Client(service.url) as client:
        cube = client.wait(client.submit(low, PAIR)).result.cube
    expected = spectralift.Cube.from_array(spectralift.reconstruct(low, PAIR, bands=[50]))
    for strip in (service.folder / "store" / "data" / cube).glob("values-*"):
        strip.unlink()
    shown = service.http.get(f"/v1/cubes/{cube}/preview.png?band=50").content
    found, wanted = (np.asarray(Image.open(io.BytesIO(png)), int) for png in (shown, preview_png(expected)))
    np.testing.assert_allclose(found, wanted, atol=1)
