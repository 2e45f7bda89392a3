"""Zips of one image a band."""

import gc
import tempfile

import numpy as np
import pytest
import rasterio

from spectralift import read
from tests.cubes.samples import CUBE, gdal_file, refusal, stored, zipped


def plane(value, side):
    return (1000 * value + np.arange(side * side).reshape(side, side)).astype(np.uint16)


def finer(value, side, times):
    return np.kron(plane(value, side), np.ones((times, times), np.uint16))


@pytest.fixture
def image(tmp_path):
    def content(array, suffix=".tif", left=300000):
        metres = 120 / len(array)
        place = {"crs": "EPSG:32633", "transform": rasterio.Affine(metres, 0, left, 0, -metres, 5800000)}
        return gdal_file(tmp_path / f"band{suffix}", array, **place if suffix != ".png" else {}).read_bytes()

    return content


def test_numbered_images_come_in_natural_order_without_their_company(tmp_path, image):
    members = {f"face_mask_ms/face_mask_ms_{n}.png": image(plane(n, 4), ".png") for n in (10, 2, 1)}
    members["face_mask_ms/face_mask_colour.png"] = image(np.zeros((4, 4, 3), np.uint8), ".png")
    members["__MACOSX/face_mask_ms/._face_mask_ms_1.png"] = members["face_mask_ms/Thumbs.db"] = b"junk"
    cube = read(zipped(tmp_path / "a.zip", members))
    assert np.array_equal(cube.values(), np.dstack([plane(n, 4) for n in (1, 2, 10)]))
    assert cube.info.band_names == ("ms_1", "ms_2", "ms_10")


def test_a_scene_may_be_named_like_a_quality_layer(tmp_path, image):
    members = {name: image(plane(1, 4)) for name in ("st_paul_B1.tif", "st_paul_B2.tif", "clouds.tif")}
    assert read(zipped(tmp_path / "a.zip", members)).info.band_names == ("B1", "B2")


def test_wavelengths_are_taken_from_names(tmp_path, image):
    members = {f"leaf_{nm}nm.tif": image(plane(1, 4)) for nm in (1000, 450.5, 450)}
    assert read(zipped(tmp_path / "a.zip", members)).info.wavelengths == (450, 450.5, 1000)


@pytest.fixture
def sentinel(tmp_path, image):
    layers = {
        10: {"B02": 2, "B08": 8, "AOT": 30, "WVP": 31},
        20: {"B02": 40, "B8A": 9, "B11": 11, "SCL": 32},
        60: {"B01": 1, "B02": 41, "B11": 42},
    }
    members = {
        f"S2A.SAFE/IMG_DATA/R{metres}m/T33UUU_20220724T101559_{name}_{metres}m.jp2": image(
            plane(value, 120 // metres), ".jp2"
        )
        for metres, bands in layers.items()
        for name, value in bands.items()
    }
    members["S2A.SAFE/QI_DATA/MSK_DETFOO_B02.jp2"] = image(plane(33, 12), ".jp2")
    members["S2A.SAFE/MTD_MSIL2A.xml"] = (
        '<BOA_QUANTIFICATION_VALUE unit="none">10000</BOA_QUANTIFICATION_VALUE>'
        + "".join(f'<BOA_ADD_OFFSET band_id="{band}">-1000</BOA_ADD_OFFSET>' for band in range(13))
    ).encode()
    return zipped(tmp_path / "s2.zip", members)


def test_sentinel_2_gives_each_bands_finest_file_on_one_grid_as_reflectance(sentinel):
    cube = read(sentinel)
    expected = np.dstack([finer(1, 2, 6), plane(2, 12), plane(8, 12), finer(9, 6, 2), finer(11, 6, 2)])
    assert cube.info.band_names == ("B01", "B02", "B08", "B8A", "B11")
    assert np.array_equal(cube, expected)
    assert np.array_equal(cube.data[3:11:2, 5:], expected[3:11:2, 5:])
    np.testing.assert_allclose(cube.values(), (expected - 1000) / 10000, atol=1e-6)
    assert (cube.info.nodata, cube.info.transform) == (0, (10, 0, 300000, 0, -10, 5800000))


def test_bands_are_chosen_by_name_and_set_the_grid(sentinel):
    cube = read(sentinel, bands="b11,B1")
    assert np.array_equal(cube, np.dstack([plane(11, 6), finer(1, 2, 3)]))
    assert cube.info.transform[0] == 20
    assert "B8A" in refusal(sentinel, bands="B13").detail


@pytest.mark.parametrize("scene", ["LC08_L1TP_193023_20220724_20220802_02_T1_", ""])
def test_landsats_quality_and_panchromatic_layers_are_not_bands(tmp_path, image, scene):
    members = {f"{scene}B{n}.TIF": image(plane(n, 8 if n == 8 else 4)) for n in (10, 9, 8, 2, 1)}
    members |= {f"{scene}{name}.TIF": image(plane(50, 4)) for name in ("QA_PIXEL", "QA_RADSAT", "SZA", "BQA")}
    path = zipped(tmp_path / "a.zip", members)
    assert np.array_equal(stored(path), np.dstack([plane(n, 4) for n in (1, 2, 9, 10)]))
    assert np.array_equal(stored(path, bands="B8")[..., 0], plane(8, 8))


def test_landsat_level_2_takes_its_own_factors(tmp_path, image):
    scene = "LC09_L2SP_193023_20220724_20220802_02_T1"
    members = {
        f"{scene}_{name}.TIF": image(plane(9, 4)) for name in ("SR_B1", "SR_B2", "ST_B10", "SR_QA_AEROSOL")
    }
    members[f"{scene}_MTL.txt"] = "".join(
        f"REFLECTANCE_MULT_BAND_{band} = {gain}\nREFLECTANCE_ADD_BAND_{band} = {shift}\n"
        for gain, shift in (("2.75e-05", "-0.2"), ("2.0000E-05", "-0.100000"))
        for band in (1, 2)
    ).encode()
    info = read(zipped(tmp_path / "a.zip", members)).info
    assert (info.band_names, info.scale, info.offset) == (("B1", "B2"), 2.75e-5, -0.2)


def test_bands_with_different_no_data_values_are_all_masked(tmp_path):
    members = {f"B{n}.tif": gdal_file(tmp_path / f"{n}.tif", plane(0, 2), nodata=n) for n in (1, 2)}
    valid = np.isfinite(read(zipped(tmp_path / "a.zip", members)).values()).all(axis=2)
    assert valid.tolist() == [[True, False], [False, True]]


def test_bands_of_other_ground_or_of_two_scenes_are_refused(tmp_path, image):
    here, there = image(plane(1, 4)), image(plane(1, 4), left=300060)
    assert refusal(zipped(tmp_path / "a.zip", {"B1.tif": here, "B2.tif": there})).code == "grid_mismatch"
    twice = {f"{scene}/B{n}.tif": here for scene in "ab" for n in (1, 2)}
    assert "more than once" in refusal(zipped(tmp_path / "a.zip", twice)).detail


def test_whole_cubes_in_a_zip_are_chosen_by_name(tmp_path):
    members = {
        f"{name}.tif": gdal_file(tmp_path / f"{n}.tif", CUBE + n) for n, name in enumerate(["dark", "scene"])
    }
    path = zipped(tmp_path / "a.zip", members)
    assert "dark.tif, scene.tif" in refusal(path).detail
    assert np.array_equal(stored(path, variable="scene"), CUBE + 1)


def test_unpacked_files_last_as_long_as_the_cube(tmp_path, sentinel, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    cube = read(sentinel)
    gc.collect()
    assert np.array_equal(np.asarray(cube)[..., 1], plane(2, 12))
    assert any(scratch.iterdir())
    del cube
    gc.collect()
    assert not any(scratch.iterdir())


@pytest.mark.parametrize(
    ("pattern", "extra"),
    [
        ("download.{}.tif", "QA60"),
        ("HLS.S30.T33UUU.v2.0.{}.tif", "Fmask"),
        ("LC08_L1TP_sr_{}.tif", "aerosol"),
    ],
)
def test_dotted_names_and_further_quality_layers_are_understood(tmp_path, image, pattern, extra):
    members = {pattern.format(name): image(plane(1, 4)) for name in ("B11", "B2", "B3", extra)}
    assert read(zipped(tmp_path / "a.zip", members)).info.band_names == ("B2", "B3", "B11")


def test_overviews_and_quicklooks_beside_a_cube_are_ignored(tmp_path, image):
    members = {"e.tif": image(CUBE), "e.tif.ovr": image(CUBE[:1]), "e.png": image(plane(1, 4), ".png")}
    np.testing.assert_array_equal(stored(zipped(tmp_path / "a.zip", members)), CUBE)


def test_grey_bands_that_were_saved_in_colour_are_bands(tmp_path, image):
    grey = CUBE.astype(np.uint8)
    members = {f"ms_{n}.png": image(np.dstack([grey[..., n]] * 3), ".png") for n in range(4)}
    np.testing.assert_array_equal(read(zipped(tmp_path / "a.zip", members)).values(), grey)
