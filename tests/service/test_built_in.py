"""Built-in pairs and trainings with no cubes, through a real service."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

import spectralift
from spectralift import Client, Cube
from tests.prior.scenes import land_scene, rmse, seen


@pytest.fixture
def client(service):
    with Client(service.url) as connected:
        yield connected


def test_a_sensor_s_name_is_built_once_and_gives_the_library_s_result(client):
    low = Cube.from_array(seen(land_scene(), "landsat-9")[..., 1:], band_names=[f"B{n}" for n in range(2, 8)])
    stored = client.upload(low)
    with ThreadPoolExecutor() as threads:
        jobs = list(threads.map(lambda name: client.submit(stored, name), ["landsat-9", "Landsat9"]))
    results = [client.finish(job).result for job in jobs]
    assert client.dictionary("landsat-9").version == 1
    local = spectralift.Reconstruction(low, "landsat-9")
    assert results[1].expected_rmse == pytest.approx(local.report().expected_rmse, rel=1e-4)
    assert any("lacks B1" in sentence for sentence in results[0].decisions)
    np.testing.assert_allclose(client.reconstruct(stored, "landsat-9"), np.asarray(local.cube), atol=1e-4)


def test_a_band_with_no_values_is_set_aside_as_in_the_library(client):
    values = seen(land_scene(), "landsat-9").copy()
    values[..., 0] = np.nan
    low = Cube.from_array(values, band_names=[f"B{n}" for n in range(1, 8)])
    expected = spectralift.reconstruct(low, "landsat-9")
    assert np.isfinite(expected).any()
    np.testing.assert_allclose(client.reconstruct(low, "landsat-9"), expected, atol=1e-4)


def test_an_earlier_releases_built_in_pair_gets_a_new_version_and_stays(client, service):
    photo = client.upload(np.full((2, 2, 3), 0.3), encoding="linear")
    first = client.dictionary(client.submit(photo, "nikon-d5100").request["dictionary"])
    path = service.folder / "store/records/dictionary/default" / f"{first.id}.json"
    path.write_text(first.replace(format_version=2).model_dump_json())
    with service.queue() as redis:
        redis.delete(*redis.keys("spectralift:idempotency:*"))
    assert client.submit(photo, "nikon-d5100").request["dictionary"] != first.id
    assert client.dictionary("nikon-d5100").version == first.version + 1
    assert client.dictionary(first.title).id == first.id


def test_a_training_needs_only_a_sensor(client):
    sensor = {"centres": [470, 550, 660, 720, 850], "fwhm": [25]}
    pair = client.train(sensor=sensor, atoms=16, patches=10, iterations=2)
    assert (pair.prior, pair.cubes, pair.high.wavelengths[-1]) == ("land", (), 1000)
    assert rmse(client.reconstruct(seen(land_scene(), sensor), pair), land_scene()) < 0.012


def test_the_sensor_with_a_cube_s_bands_is_suggested_first(client, service):
    cube = client.upload(Cube.from_array(np.ones((2, 2, 4)), wavelengths=(550, 660, 735, 790)))
    items = httpx.get(f"{service.url}/v1/cubes/{cube.id}/dictionaries").json()["items"]
    assert items[0] == {"dictionary": "parrot-sequoia"}
