"""Each format is read back by another library than the one that wrote it."""

import collections
import errno
import shutil
import zipfile
from xml.etree import ElementTree

import hdf5storage
import netCDF4
import numpy as np
import pytest
import rasterio
import tifffile
from scipy.io import loadmat
from spectral.io import envi

from spectralift import Cube, CubeInfo, InvalidInput, read, write
from spectralift.cubes.rasters import Lazy
from spectralift.formats import matlab
from tests.formats.samples import CUBE

KNOWN = {
    "wavelengths": (700.5, 400, 500, 600),
    "fwhm": (10, 11, 12, 13.5),
    "band_names": ("röd", "B2", "green one", "B4"),
    "crs": "EPSG:32633",
    "transform": (10, 0, 300000, 0, -10, 5800000),
}
VALUES = np.where(CUBE == 5, np.nan, CUBE / 23).astype(np.float32)
RESULT = Cube.from_array(VALUES, **KNOWN)
DESCRIBED = ["a.tif", "a.zip", "a.img", "a.bsq", "a.bil", "a.hdr", "a.mat", "a.h5"]


def same(ours, theirs):
    return np.array_equal(ours, theirs, equal_nan=True)


def test_geotiff_is_tiled_and_opens_in_tifffile(tmp_path):
    write(RESULT, tmp_path / "a.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        page, place = file.pages[0], file.geotiff_metadata
        items = ElementTree.fromstring(page.tags["GDAL_METADATA"].value)
        assert page.is_tiled
        assert np.isnan(page.nodata)
        assert same(page.asarray().transpose(1, 2, 0), VALUES)
    assert [float(item.text) for item in items if item.get("name") == "wavelength"] == [700.5, 400, 500, 600]
    assert (place["ProjectedCSTypeGeoKey"], place["ModelTiepoint"][3:5]) == (32633, [300000, 5800000])


def test_envi_opens_in_spectral_and_in_gdal(tmp_path):
    write(RESULT, tmp_path / "download.zip")
    with zipfile.ZipFile(tmp_path / "download.zip") as archive:
        archive.extractall(tmp_path)
    image = envi.open(tmp_path / "download.hdr")
    assert same(image.open_memmap(), VALUES)
    assert image.bands.centers == [700.5, 400, 500, 600]
    with rasterio.open(tmp_path / "download.img") as file:
        assert (file.crs.to_epsg(), file.transform[:6]) == (32633, KNOWN["transform"])
        assert np.isnan(file.nodata)


@pytest.mark.parametrize(("largest", "load"), [(matlab.LARGEST_V5, loadmat), (0, hdf5storage.loadmat)])
def test_mat_of_either_version_opens_elsewhere(tmp_path, monkeypatch, largest, load):
    monkeypatch.setattr(matlab, "LARGEST_V5", largest)
    write(RESULT, tmp_path / "a.mat")
    found = load(str(tmp_path / "a.mat"))
    assert same(found["cube"], VALUES)
    assert found["wavelengths"].tolist() == [[700.5, 400, 500, 600]]
    assert found["crs"].item() == "EPSG:32633"
    assert read(tmp_path / "a.mat").info == RESULT.info


def test_hdf5_opens_in_netcdf(tmp_path):
    write(RESULT, tmp_path / "a.h5", dtype="int16")
    with netCDF4.Dataset(tmp_path / "a.h5") as file:
        np.testing.assert_allclose(file["cube"][:].filled(np.nan), VALUES, atol=3e-5)
        assert file["wavelengths"][:].tolist() == [700.5, 400, 500, 600]
        assert file["cube"].crs == "EPSG:32633"


def test_float_npy_has_nan_at_no_data_and_whole_numbers_stay_as_stored(tmp_path):
    write(Cube.from_array(CUBE.astype(np.float32), nodata=5, scale=2), tmp_path / "a.npy")
    write(Cube.from_array(CUBE, nodata=5, scale=2), tmp_path / "b.npy")
    assert same(np.load(tmp_path / "a.npy"), np.where(CUBE == 5, np.nan, CUBE))
    assert same(np.load(tmp_path / "b.npy"), CUBE)


@pytest.mark.parametrize("name", DESCRIBED)
@pytest.mark.parametrize(
    "cube",
    [
        RESULT,
        Cube.from_array(CUBE, nodata=5, scale=(1, 2, 3, 0.0001), offset=-0.1, **KNOWN),
        Cube.from_array(CUBE.astype(np.uint8)),
        Cube.from_array(CUBE[..., :3].astype(np.uint8), encoding="srgb", scale=1 / 255),
        Cube.from_array(
            CUBE[:1, :1, :1].astype(np.float64), wavelengths=[500], band_names=["one"], nodata=-9999
        ),
    ],
)
def test_all_that_is_known_of_a_cube_survives(tmp_path, name, cube):
    write(cube, tmp_path / name)
    back = read(tmp_path / name)
    assert back.info == cube.info
    assert same(back, cube)


@pytest.mark.parametrize("name", DESCRIBED)
@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64", "float16"])
def test_a_mask_survives_in_any_type(tmp_path, name, dtype):
    info = CubeInfo(shape=CUBE.shape, dtype=dtype, nodata=1e10)
    valid = CUBE[..., 0] != 4
    write(Cube(CUBE.astype(dtype), info, valid), tmp_path / name)
    assert same(read(tmp_path / name).values(), np.where(valid[..., None], CUBE, np.nan))


def test_a_window_and_bands_move_the_transform_and_wavelengths(tmp_path):
    write(RESULT, tmp_path / "a.tif", window="1,1,1,2", bands="3,b2")
    cube = read(tmp_path / "a.tif")
    assert same(cube, VALUES[1:, 1:, [3, 1]])
    assert (cube.info.wavelengths, cube.info.transform) == ((600, 400), (10, 0, 300010, 0, -10, 5799990))


@pytest.mark.parametrize("size", [1e-12, 1, 1e9])
def test_int16_is_within_half_a_step_at_any_scale(tmp_path, size):
    write(VALUES * np.float32(-size), tmp_path / "a.tif", dtype="int16")
    cube = read(tmp_path / "a.tif")
    assert (cube.info.dtype, cube.info.scale) == ("int16", pytest.approx(5e-5 * size))
    np.testing.assert_allclose(cube.values() / -size, VALUES, atol=2.51e-5)


@pytest.mark.parametrize(
    ("name", "options", "word"),
    [
        ("a.tif", {"window": (1, 0, 2, 3)}, "2 rows"),
        ("a.tif", {"bands": [4]}, "0 to 3"),
        ("a.tif", {"dtype": "int16", "scale": 1e-5}, "larger scale"),
        ("a.npy", {"dtype": "int16"}, "`scale`"),
        ("a.png", {}, ".tif"),
    ],
)
def test_a_refused_or_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, name, options, word):
    (path := tmp_path / name).write_text("old")
    with pytest.raises(InvalidInput, match=word):
        write(RESULT, path, **options)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_file_that_cannot_fit_is_refused_before_any_value_is_read(tmp_path):
    shape = (shutil.disk_usage(tmp_path).total, 1, 1)
    cube = Cube(
        Lazy(shape, np.float32, lambda *_: pytest.fail("read")), CubeInfo(shape=shape, dtype="float32")
    )
    with pytest.raises(OSError, match="free") as caught:
        write(cube, tmp_path / "a.tif")
    assert caught.value.errno == errno.ENOSPC


@pytest.mark.parametrize("name", ["a.npy", *DESCRIBED])
def test_each_row_is_read_once_and_in_strips(tmp_path, monkeypatch, name):
    values = np.random.default_rng(0).random((300, 40, 5), np.float32)
    heights, reads = [], collections.Counter()

    def fetch(rows, columns):
        heights.append(rows.stop - rows.start)
        reads.update(range(rows.start, rows.stop))
        return values[rows, columns]

    strips = Cube.strips
    monkeypatch.setattr(Cube, "strips", lambda cube, limit=0: strips(cube, 70 * values[0].nbytes))
    monkeypatch.setattr("spectralift.formats.blocks._PIECE_BYTES", 7 * values[0].nbytes)
    monkeypatch.setattr("spectralift.formats.blocks.STRIP_BYTES", 280 * values[0].nbytes)
    write(Cube(Lazy(values.shape, np.float32, fetch), Cube.from_array(values).info), tmp_path / name)
    assert same(read(tmp_path / name), values)
    assert list(reads.items()) == [(row, 1) for row in range(300)]
    assert max(heights) < 300


def test_envi_keeps_a_turned_or_south_up_grid_and_refuses_a_sheared_one(tmp_path):
    for transform in [(6, 8, 500, 8, -6, 900), (10, 0, 500, 0, 10, 900)]:
        write(Cube.from_array(CUBE, crs="EPSG:32633", transform=transform), tmp_path / "a.img")
        assert read(tmp_path / "a.img").info.transform == pytest.approx(transform)
    with pytest.raises(InvalidInput, match="GeoTIFF"):
        write(Cube.from_array(CUBE, transform=(10, 3, 500, 0, -10, 900)), tmp_path / "a.img")


def test_names_cannot_add_fields_to_a_header(tmp_path):
    write(Cube.from_array(CUBE, band_names=["a}\nbands = 9\nb = {", "b, c", ";", "d"]), tmp_path / "a.img")
    assert len(read(tmp_path / "a.img").info.band_names) == 4
