"""Products, areas and statistics, from the command line: here, and through a service."""

import csv
import json
from pathlib import Path

import httpx
import numpy as np
import pytest
from rasterio.warp import transform_bounds

from spectralift import Cube, read, train
from tests.products.samples import CLEAR, landsat, packed, sentinel_2a


@pytest.fixture(scope="module")
def pair():
    wavelengths = np.arange(400, 1001, 10.0)
    spectra = np.stack([0.3 + 0.25 * np.sin(wavelengths / k + k) for k in (60, 90, 140)])
    cube = Cube.from_array(
        np.random.default_rng(0).dirichlet(np.ones(3), (24, 24)) @ spectra, wavelengths=wavelengths
    )
    sensor = {"name": "landsat-9", "bands": ["B2", "B4", "B5"]}
    return train(cube, sensor=sensor, atoms=8, network_steps=0, patches=20, iterations=1)


@pytest.fixture(params=["here", "service"])
def where(request, here, demo, pair):
    """The options that say where to work. A Landsat folder and its pair lie in the current folder."""
    pair.save("pair.npz")
    packed(here / "scene.L2", landsat(here, "LC09_L2SP_193023_20220724_20220802_02_T1", "SR_B2 SR_B4 SR_B5"))
    return f"--url {demo.url}" if request.param == "service" else ""


def test_a_products_folder_becomes_one_cloud_masked_geotiff(run, where):
    assert "45.5% of the scene" in run(f"reconstruct scene.L2 -d pair.npz -o out.tif {where}").out
    result = read("out.tif")
    assert (result.info.crs, result.info.transform[2]) == ("EPSG:32633", 300000)
    assert np.array_equal(np.isfinite(result.values()).all(axis=2), CLEAR)
    packed(Path("other.zip"), sentinel_2a(Path()))
    refused = run(f"reconstruct other.zip -d pair.npz -o no.tif {where}", status=1).err
    assert "sentinel-2a" in refused
    assert "landsat-9" in refused


def test_a_result_is_cut_to_bounds_and_wavelengths(run, where):
    bounds = ",".join(map(str, transform_bounds(32633, 4326, 300025, 5799965, 300075, 5799995)))
    options = f"--bounds {bounds} --crs EPSG:4326 --output-bands 500-520nm,863nm --clouds keep"
    run(f"reconstruct scene.L2 -d pair.npz -o out.tif {options} {where}")
    result = read("out.tif")
    assert (result.shape, result.info.wavelengths) == ((2, 3, 4), (500, 510, 520, 860))
    assert result.info.transform == (20, 0, 300020, 0, -20, 5800000)
    assert np.isfinite(result.values()).all()


def test_a_download_is_cut_to_bounds_and_wavelengths(client, here):
    values = np.arange(60, dtype="f4").reshape(4, 5, 3)
    place = {"crs": "EPSG:32633", "transform": (10, 0, 300000, 0, -10, 5800000)}
    stored = client.upload(Cube.from_array(values, wavelengths=[450, 550, 650], **place))
    part = {
        "bounds": transform_bounds(32633, 4326, 300015, 5799975, 300025, 5799995),
        "crs": 4326,
        "bands": "500-700nm",
    }
    assert np.array_equal(client.download(stored, **part), values[:3, 1:3, 1:])
    for name in ("a.tif", "a.h5"):
        assert np.array_equal(read(client.download(stored, name, **part)), values[:3, 1:3, 1:])


def test_statistics_are_the_same_in_a_file_and_in_a_service(run, client, demo):
    values, stored = read("truth.tif").values(), client.upload("truth.tif")
    labels = np.zeros(values.shape[:2], np.uint8)
    labels[2:6, 3:8] = 7
    np.save("labels.npy", labels)
    Path("field.json").write_text(
        json.dumps({"type": "Polygon", "coordinates": [[[3, 2], [8, 2], [8, 6], [3, 6]]]})
    )
    np.save("truth.npy", values)
    expected = pytest.approx(values[2:6, 3:8].mean(axis=(0, 1)), rel=1e-5)
    for source in ("truth.npy", f"{client.upload(values).id} --url {demo.url}"):
        for region in ("--window 2,3,4,5", "--labels labels.npy", "--polygon field.json"):
            rows = csv.DictReader(run(f"statistics {source} {region}").out.splitlines())
            assert [float(row["mean"]) for row in rows] == expected
    run("statistics truth.tif --window 2,3,4,5 -o field.csv")
    address = f"{demo.url}/v1/cubes/{stored.id}/statistics?window=2,3,4,5"
    assert httpx.get(address).json()["regions"][0]["mean"] == expected
    assert httpx.get(f"{address}&format=csv").text == Path("field.csv").read_text()
