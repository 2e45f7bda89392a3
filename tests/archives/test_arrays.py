"""Time series in xarray, against the library's result for each date."""

from collections import Counter
from unittest.mock import Mock

import dask.array
import numpy as np
import pytest
import rioxarray  # noqa: F401  (for `.rio`)
import xarray
from scipy.ndimage import gaussian_filter

from spectralift import Cube, InvalidInput, Reconstruction, read, reconstruct, reconstruct_xarray
from spectralift.archives import arrays, tiles
from spectralift.prior.pairs import built_in_pair

PAIR = "sentinel-2a"
TIMES = np.array(["2024-05-01", "2024-06-01", "2024-07-01"], "datetime64[ns]")


@pytest.fixture(scope="module")
def series():
    """Fields on three dates: a clean one, a noisy one with a cloud, and one that is all cloud."""
    random, pair = np.random.default_rng(0), built_in_pair(PAIR)
    soil = np.interp(pair.record.low.wavelengths, [440, 800, 1600, 2200], [0.08, 0.25, 0.35, 0.3])
    leaves = np.array([0.03, 0.04, 0.07, 0.04, 0.11, 0.32, 0.41, 0.43, 0.44, 0.44, 0.2, 0.09])
    cover = random.random((3, 7, 15, 1)).repeat(10, 1).repeat(10, 2)
    values = (cover * leaves + (1 - cover) * soil).astype("f4")
    values[1] += random.normal(0, 0.02, values[1].shape)
    values[1, :35, :45] = values[2] = np.nan
    coordinates = {
        "time": TIMES,
        "y": 5_800_000 - 10 * np.arange(70.0),
        "x": 300_000 + 10 * np.arange(150.0),
        "band": list(pair.record.low.band_names),
        "platform": ("time", ["a", "b", "c"]),
    }
    return xarray.DataArray(values, coordinates, ("time", "y", "x", "band")).rio.write_crs(32633)


def assert_close(found, expected):
    np.testing.assert_allclose(found.transpose(..., found.dims[-3]), expected, atol=2e-5)


@pytest.mark.parametrize(
    ("method", "chunks"),
    [
        ("auto", None),
        ("auto", {"time": 2, "y": 33, "x": (7, 71, 72), "band": 5}),
        ("block-tv", {"time": 1, "y": 33, "x": 67}),
    ],
)
def test_each_date_is_the_librarys_result_whatever_the_chunks(series, method, chunks):
    found = reconstruct_xarray(series.chunk(chunks) if chunks else series, PAIR, method).compute()
    assert found.dims == ("time", "wavelength", "y", "x")
    assert found.rio.crs == series.rio.crs
    for name in ("time", "y", "x", "platform"):
        assert found[name].identical(series[name])
    for date in (0, 1):
        assert_close(found[date], reconstruct(series[date], PAIR, method))
    assert found[2].isnull().all()


def test_bands_of_larger_pixels_are_sharpened_with_no_seam_between_chunks(series):
    cover = gaussian_filter(np.random.default_rng(1).random((1, 72, 300)), (0, 1, 1))
    values = series.values[0, 0, 0, :, None, None] * cover + series.values[0, -1, -1, :, None, None] * (
        1 - cover
    )
    for band, size in enumerate([6, 1, 1, 1, 2, 2, 2, 1, 2, 6, 2, 2]):
        means = values[band].reshape(72 // size, size, -1, size).mean((1, 3))
        values[band] = means.repeat(size, 0).repeat(size, 1)
    values += np.random.default_rng(2).normal(0, 0.001, (12, 12, 50)).repeat(6, 1).repeat(6, 2)
    stack = xarray.DataArray(values, {"band": series.band.values}, ("band", "y", "x"))[:, 1:, 3:]
    expected = Reconstruction(stack, PAIR, bands="700-760nm")
    assert expected.plan.sharpening
    assert_close(reconstruct_xarray(stack.chunk(x=101), PAIR, bands="700-760nm"), expected.cube)


def test_nothing_is_loaded_until_it_is_asked_for_and_then_once_for_one_plan(series, monkeypatch):
    loads = Counter()
    monkeypatch.setattr(tiles, "plan_job", planner := Mock(wraps=tiles.plan_job))

    def load(block, block_id):
        loads[block_id] += 1
        return block

    chunks = dask.array.from_array(series.values, (1, 24, 50, 12)).map_blocks(load, meta=series.values[:0])
    found = reconstruct_xarray(series.copy(data=chunks), PAIR, expected_error=True)
    assert not loads
    found.isel(time=0).compute()
    assert loads == {(0, row, column, 0): 1 for row in range(3) for column in range(3)}
    assert planner.call_count == 1


@pytest.mark.parametrize(
    "given",
    [
        {"expected_error": True, "bands": "500-600nm", "bounds": (300_200, 5_799_400, 300_700, 5_799_900)},
        {"expected_error": "bands", "window": (30, 40, 20, 30)},
        {"expected_error": "bands", "derive": {"indices": ["NDWI", "PRI"]}},
        {"expected_error": True, "derive": {"sensor": "landsat-8"}},
    ],
)
def test_options_give_what_they_give_in_the_library(series, given):
    found = reconstruct_xarray(series.chunk(y=40, x=75), PAIR, **given).isel(time=1).compute()
    expected = Reconstruction(series[1], PAIR, **given)
    for name, cube in expected.outputs.items():
        labelled = cube.to_xarray().squeeze()
        np.testing.assert_allclose(found[name], labelled, rtol=1e-3, atol=2e-5)
        for axis in labelled.dims:
            np.testing.assert_array_equal(found[axis], labelled[axis])


def test_a_dataset_of_counts_is_scaled_and_masked_by_its_own_labels(series):
    """As odc-stac and stackstac make them. Each chunk's classes are all the same."""
    dataset = (series[:1] * 10_000).round().clip(1).astype("u2").to_dataset("band")
    for name in dataset:
        dataset[name].attrs = {"nodata": 0, "scale_factor": 1e-4}
    classes = np.array([[[4, 8, 9], [0, 1, 5]]], "u1").repeat(35, 1).repeat(50, 2)
    dataset["SCL"] = ("time", "y", "x"), classes
    dataset = dataset.isel(x=slice(101))
    stacked = dataset.to_dataarray("band").assign_attrs(dataset.B2.attrs)
    for source in (dataset, stacked):
        found = reconstruct_xarray(source.chunk(y=35, x=50), PAIR)[0].compute()
        assert_close(found, reconstruct(read(source.isel(time=0)), PAIR))
    assert found[:, :35, 50:].isnull().all()
    assert 0.05 < found[:, :35, :50].mean(skipna=False) < 1


def test_a_large_date_is_measured_on_a_sample_and_cut_into_smaller_chunks(series, monkeypatch):
    monkeypatch.setattr(tiles, "_SAMPLED_RUNS", 2)
    monkeypatch.setattr(tiles, "_RUN", 24)
    monkeypatch.setattr(arrays, "_CHUNK_BYTES", 2 << 20)
    # The first date is clear only between the sampled runs.
    series = series.where((series.time > TIMES[0]) | (abs(series.x - 300_355) < 100))[:2]
    found = reconstruct_xarray(series.chunk(), PAIR)
    assert found.data.chunksize[-2:] == (70, 38)
    found = found.compute()
    np.testing.assert_allclose(found[1], reconstruct_xarray(series[1], PAIR), atol=2e-5)
    assert found[0, 0].notnull().sum() == 70 * 20


def test_a_cluster_writes_a_stackstac_array_to_zarr(series, tmp_path):
    from distributed import Client

    stacked = series.drop_vars("spatial_ref").astype(float).transpose("time", "band", ...).drop_encoding()
    stacked = stacked.assign_coords(
        {"epsg": 32633, "proj:shape": np.array({70, 150}), "gsd": ("band", [None] * 12)}
    )
    stacked.attrs = {"crs": "epsg:32633", "transform": (10, 0, 300_000, 0, -10, 5_800_000), "spec": object()}
    lazy = reconstruct_xarray(stacked.chunk(time=1, band=1, y=40, x=80), PAIR)
    with Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None):
        lazy.to_zarr(tmp_path / "cube.zarr", zarr_format=2)
    stored = xarray.open_zarr(tmp_path / "cube.zarr").cube
    np.testing.assert_allclose(stored, reconstruct_xarray(series, PAIR), atol=2e-5)
    assert stored.rio.crs == "EPSG:32633"
    assert Cube.from_array(stored[0]).info.transform == stacked.attrs["transform"]


@pytest.mark.parametrize(
    ("change", "given", "words"),
    [
        (lambda series: series.rename(y="a", x="b"), {}, "Name them y, x"),
        (lambda series: series.values, {}, "DataArray or Dataset"),
        (lambda series: series.chunk(), {"codes": True, "method": "omp"}, "`codes` is for one image"),
        (lambda series: series.chunk(), {"derive": {"indices": ["R3000"]}}, "3000 nm"),
        (lambda series: series[..., ::-1].drop_vars("band"), {}, "At time=0: "),
    ],
)
def test_a_mistake_is_named_before_any_work_if_it_can_be(series, change, given, words):
    with pytest.raises(InvalidInput, match=words):
        reconstruct_xarray(change(series), PAIR, **given)
