"""What a cube knows of its bands: their pixel sizes, their names, and whether their scale was stated."""

import numpy as np
import pytest
from rasterio import Affine

from spectralift import read
from tests.formats.samples import CUBE, UTM, gdal_file, refusal
from tests.products.samples import counts, packed, sentinel_2a


def test_a_coarse_band_that_was_clipped_on_its_own_grid_is_repeated_in_place(tmp_path):
    (folder := tmp_path / "a").mkdir()
    fine, coarse = counts(1, 12)[2:11, 1:], counts(2, 4)
    gdal_file(folder / "B2.tif", fine, crs=32633, transform=Affine(10, 0, 10, 0, -10, 100))
    gdal_file(folder / "B9.tif", coarse, crs=32633, transform=Affine(30, 0, 0, 0, -30, 120))
    cube = read(folder)
    assert (cube.info.pixel_sizes, cube.info.pixel_corner) == ((1, 3), (-2, -1))
    assert np.array_equal(np.asarray(cube)[..., 1], np.kron(coarse, np.ones((3, 3)))[2:11, 1:])


def test_a_product_states_its_pixel_sizes_and_even_an_offset_of_zero(tmp_path):
    info = read(packed(tmp_path / "a.zip", sentinel_2a(tmp_path, offset=0))).info
    assert (info.pixel_sizes, info.offset, info.stated) == ((6, 1, 1, 2, 2), 0, ("scale", "offset"))


def test_a_users_scale_of_one_is_stated_and_gdals_is_not(tmp_path):
    path = gdal_file(tmp_path / "a.tif", CUBE)
    assert [read(path, **given).info.stated for given in ({}, {"scale": 1})] == [(), ("scale",)]


@pytest.mark.parametrize(
    ("given", "place", "sizes"),
    [
        ("10,10,20,60", UTM, (1, 1, 2, 6)),
        ("20m 20m 20m 60m", UTM, (2, 2, 2, 6)),
        ("5,10,10,20", UTM, (1, 1, 1, 2)),
        ([1, 1, 2, 6], UTM, (1, 1, 2, 6)),
        ([2, 2, 2, 6], UTM, (2, 2, 2, 6)),
        ("10,10,20,60", {}, (1, 1, 2, 6)),
    ],
)
def test_pixel_sizes_are_given_in_metres_or_as_ratios(tmp_path, given, place, sizes):
    path = gdal_file(tmp_path / "a.tif", np.ones((6, 6, 4)), **place)
    assert read(path, pixel_sizes=given).info.pixel_sizes == sizes
    assert {refusal(path, pixel_sizes=wrong).field for wrong in ("10,10,15,60", "1,2")} == {"pixel_sizes"}


def test_band_names_name_the_files_bands_or_the_kept_ones(tmp_path):
    np.save(path := tmp_path / "a.npy", CUBE)
    by_name = read(path, band_names="red,green,blue,Band 4 (nir)", bands="blue,nir")
    by_place = read(path, band_names=["blue", "Band 4 (nir)"], bands=[2, 3])
    for cube in (by_name, by_place):
        assert np.array_equal(cube, CUBE[..., 2:])
        assert cube.info.band_names == ("blue", "Band 4 (nir)")
    assert read(path, band_names=["450 nm", "900,5 nm", "1,200 nm", "2,200.5 nm"]).info.wavelengths == (
        450,
        900.5,
        1200,
        2200.5,
    )
    assert {refusal(path, band_names=wrong).field[:10] for wrong in ("a,b,c", "a,b,c,\0")} == {"band_names"}


@pytest.mark.parametrize("scene", ["austria", "mekong", "punjab_2020-06-04", "punjab_2020-08-13"])
def test_real_sentinel_2_bands_know_their_pixel_sizes(real_data, scene):
    metres = (60, 10, 10, 10, 20, 20, 20, 10, 20, 60, 20, 20)
    assert read(real_data / "sentinel2" / scene).info.pixel_sizes == tuple(each // 10 for each in metres)
