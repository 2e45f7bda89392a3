"""xarray's labelled arrays, where a cube is taken and as what one gives back."""

from itertools import permutations

import numpy as np
import pytest
import rasterio
import rioxarray
import xarray as xr

from spectralift import Cube, InvalidInput, evaluate, read, write
from tests.formats.samples import CUBE, UTM, gdal_file

NAMES = ("blue", "green", "red", "nir")


@pytest.fixture
def opened(tmp_path):
    def edit(file):
        file.descriptions, file.scales = NAMES, [1, 2, 3, 4]

    with rioxarray.open_rasterio(gdal_file(tmp_path / "a.tif", CUBE, edit, nodata=5, **UTM)) as labelled:
        yield labelled


@pytest.mark.parametrize("order", list(permutations(("band", "y", "x"))))
def test_what_rioxarray_opens_is_the_files_cube_in_any_order_of_axes(opened, tmp_path, order):
    cube = Cube.from_array(opened.transpose(*order))
    assert cube.info == read(tmp_path / "a.tif").info
    assert np.array_equal(cube, CUBE)


def test_labels_and_position_follow_a_selection(opened):
    info = Cube.from_array(opened.sel(band=[4, 1]).isel(x=slice(1, None), y=[1])).info
    assert (info.band_names, info.scale) == (("nir", "blue"), (4, 1))
    assert info.transform == (10, 0, 300010, 0, -10, 5799990)


def test_sorted_bands_keep_their_names(opened):
    labelled = opened.assign_coords(band=list(NAMES)).drop_attrs(deep=False)
    cube = Cube.from_array(labelled.sortby("band"))
    assert cube.info.band_names == tuple(sorted(NAMES))
    assert evaluate(labelled.sortby("band"), labelled).rmse == 0
    assert np.array_equal(Cube.from_array(labelled.to_dataset("band")), CUBE)


@pytest.mark.parametrize(
    "known",
    [
        {"wavelengths": (400, 500, 600, 700), "fwhm": (9,) * 4, "band_names": NAMES, "sensor": "sentinel-2a"},
        {"band_names": NAMES, "crs": UTM["crs"], "transform": UTM["transform"][:6]},
        {"crs": UTM["crs"], "transform": (8, 6, 300000, 6, -8, 5800000)},
    ],
)
def test_a_cube_comes_back_from_xarray_whole(known):
    cube = Cube.from_array(CUBE.astype("f4"), **known)
    labelled = cube.to_xarray()
    assert Cube.from_array(labelled).info == cube.info
    assert np.array_equal(labelled.transpose("y", "x", ...), CUBE)
    if "crs" in known:
        assert (labelled.rio.crs, labelled.rio.transform()[:6]) == (known["crs"], known["transform"])


def test_to_xarray_gives_physical_values_that_rioxarray_writes(tmp_path):
    cube = Cube.from_array(CUBE, scale=0.5, nodata=5, crs=UTM["crs"], transform=UTM["transform"][:6])
    cube.to_xarray().rio.to_raster(tmp_path / "a.tif")
    with rasterio.open(tmp_path / "a.tif") as file:
        np.testing.assert_array_equal(file.read().transpose(1, 2, 0), np.where(CUBE == 5, np.nan, CUBE / 2))
        assert (file.crs, file.transform) == (UTM["crs"], UTM["transform"])


def test_samples_by_wavelength_are_a_table(tmp_path):
    labelled = xr.DataArray(CUBE[0].T, {"wavelength": [400, 500, 600, 700], "leaf": list("abc")})
    write(labelled, tmp_path / "a.csv")
    table = read(tmp_path / "a.csv").to_xarray()
    assert np.array_equal(table, CUBE[0])
    assert table.sel(sample="b", wavelength=600) == CUBE[0, 1, 2]


def test_a_scale_that_the_user_has_applied_is_not_applied_again():
    counts = xr.DataArray(CUBE * 100, dims=("y", "x", "band"), attrs={"scale_factor": 1e-4})
    for labelled in (counts, counts.astype(float), (counts * 1e-4).assign_attrs(counts.attrs)):
        np.testing.assert_allclose(Cube.from_array(labelled).values(), CUBE / 100, rtol=1e-6)


def test_a_labelled_array_serves_as_a_mask(opened, tmp_path):
    for mask in (opened.isel(band=[0]) == 8, opened.isel(band=0).T == 8):
        assert np.argwhere(np.isnan(read(tmp_path / "a.tif", mask=mask).values()[..., 0])).tolist() == [
            [0, 2]
        ]


def test_several_times_are_refused_by_name(opened):
    with pytest.raises(InvalidInput, match="'time': 2"):
        Cube.from_array(opened.expand_dims(time=2))
    assert np.array_equal(Cube.from_array(opened.expand_dims(time=1)), CUBE)


@pytest.mark.parametrize("inset", [0, 5])
def test_stackstacs_corners_and_centres_give_one_position_also_after_a_crop(inset):
    places = {"x": 300000 + inset + 10.0 * np.arange(3), "y": 5800000 - inset - 10.0 * np.arange(2)}
    coordinates = places | {"band": list(NAMES), "epsg": 32633}
    stack = xr.DataArray(CUBE, coordinates, ("y", "x", "band"), attrs={"transform": UTM["transform"]})
    info = Cube.from_array(stack.isel(x=slice(1, None))).info
    assert (info.crs, info.transform) == (UTM["crs"], (10, 0, 300010, 0, -10, 5800000))


@pytest.mark.parametrize("as_dataset", [False, True])
def test_a_dask_array_is_read_when_asked_for_and_each_chunk_once(as_dataset):
    values, loads = np.random.default_rng(0).random((4, 96, 8), np.float32), []
    lazy = xr.DataArray(values, {"band": list(NAMES)}, ("band", "y", "x")).chunk(band=1, y=32)
    lazy.data = lazy.data.map_blocks(lambda chunk: loads.append(1) or chunk, meta=values[:0])
    cube = read(lazy.to_dataset("band") if as_dataset else lazy, bands=["red", "nir", "blue", "green"])
    assert not loads
    strips = [cube.values(slice(top, top + 5)) for top in range(0, 96, 5)]
    assert np.array_equal(np.concatenate(strips), values[[2, 3, 0, 1]].transpose(1, 2, 0))
    assert len(loads) == 4 * 3
