"""What ENVI headers, TIFF tags and CRSs say, beyond the values."""

import gzip
import subprocess
import sys

import h5py
import numpy as np
import pyproj
import pytest
import rasterio
import tifffile
from rio_cogeo import cog_validate

from spectralift import Cube, read, write
from tests.formats.samples import CUBE, HEADER, UTM, envi_pair, gdal_file, refusal, stored

STACK = np.random.default_rng(0).integers(0, 4000, (5, 12, 14), np.uint16)


@pytest.mark.parametrize(
    ("lines", "wanted"),
    [
        ("data gain values = {9}\ndata reflectance gain values = {0.01}", CUBE / 100),
        ("data reflectance gain values = {0.01}\ndata reflectance offset values = {-0.1}", CUBE / 100 - 0.1),
        ("data offset values = {-10}\nreflectance scale factor = 100", (CUBE - 10.0) / 100),
        ("data gain values = {1, 2, 3, 4}\nreflectance scale factor = 100", CUBE * [1, 2, 3, 4] / 100),
        ("bbl = {1, 0, 1.0, 1}", np.where([1, 0, 1, 1], CUBE, np.nan)),
    ],
)
def test_envis_calibration_and_bad_bands_are_applied(tmp_path, lines, wanted):
    cube = read(envi_pair(tmp_path, HEADER + lines))
    assert np.array_equal(cube, CUBE)
    np.testing.assert_allclose(cube.values(), wanted, atol=1e-6)


def test_gzipped_envi_is_read_if_it_is_whole(tmp_path):
    header, content = HEADER + "file compression = 1\nheader offset = 2", b"hi" + CUBE.tobytes()
    assert np.array_equal(stored(envi_pair(tmp_path, header, gzip.compress(content))), CUBE)
    for wrong in (content[:-2], content + b"more"):
        assert refusal(envi_pair(tmp_path, header, gzip.compress(wrong))).code == "size_mismatch"
    assert refusal(envi_pair(tmp_path, header, gzip.compress(content)[:-12])).code == "damaged_file"


@pytest.mark.parametrize("start", [b"\xff\xd8\xff\xe0", b"II*\0", b"PK\3\4", b"1,2\n" * 12])
def test_a_header_decides_for_data_that_starts_like_another_format(tmp_path, start):
    content = start + CUBE.tobytes()[len(start) :]
    assert stored(envi_pair(tmp_path, data=content)).tobytes() == content


def test_a_header_describes_the_tiff_beside_it_but_not_a_quicklook(tmp_path):
    path = gdal_file(tmp_path / "cube.tif", CUBE, **UTM)
    (tmp_path / "cube.hdr").write_text(HEADER + "wavelength = {400, 500, 600, 700}\ndata gain values = {0.5}")
    for info in (read(path).info, read(tmp_path / "cube.hdr").info):
        assert (info.wavelengths, info.scale, info.crs) == ((400, 500, 600, 700), 0.5, UTM["crs"])
    (tmp_path / "cube.img").write_bytes(CUBE.tobytes())
    assert read(path).info.wavelengths is None


@pytest.mark.parametrize("suffix", ["tif", "img", "nc", "h5"])
@pytest.mark.parametrize("datum", ["+ellps=intl", "+ellps=bessel", "+ellps=krass", "+datum=WGS84"])
def test_a_crs_keeps_its_own_datum(tmp_path, suffix, datum):
    crs = f"+proj=utm +zone=33 {datum}"
    write(read(gdal_file(tmp_path / "in.tif", CUBE, **UTM | {"crs": crs})), tmp_path / f"out.{suffix}")
    kept = read(tmp_path / f"out.{suffix}").info.crs
    places = [pyproj.Transformer.from_crs(each, 4326).transform(300000, 5800000) for each in (kept, crs)]
    np.testing.assert_allclose(*places, atol=1e-9, rtol=0)
    assert (kept == "EPSG:32633") == ("WGS84" in datum)


@pytest.mark.parametrize(("level", "offset"), [("BOA_", "BOA"), ("", "RADIO")])
def test_the_tags_of_gdals_sentinel_2_driver_are_applied(tmp_path, level, offset):
    counts = np.dstack([1000 + 100 * CUBE[..., :3], [[4, 4, 9], [4, 4, 4]]]).astype(np.uint16)
    counts[0, 0, :3], counts[0, 1, 2] = 0, 65535

    def edit(file):
        special = {"SPECIAL_VALUE_NODATA": 0, "SPECIAL_VALUE_SATURATED": 65535}
        file.update_tags(
            DATATAKE_1_SPACECRAFT_NAME="Sentinel-2B", **special, **{f"{level}QUANTIFICATION_VALUE": 10000}
        )
        for band, name in enumerate(("B5", "B8A", "B11", "SCL"), 1):
            file.update_tags(band, BANDNAME=name, **({f"{offset}_ADD_OFFSET": -1000} if band < 4 else {}))

    path = gdal_file(tmp_path / "a.tif", counts, edit, **UTM)
    wanted = CUBE[..., :3] / 100
    wanted[0, 0] = wanted[0, 1, 2] = np.nan
    np.testing.assert_allclose(read(path, clouds="keep").values(), wanted, atol=1e-6)
    cube = read(path)
    assert np.isnan(cube.values()[0, 2]).all()
    assert (cube.info.sensor, cube.info.band_names) == ("sentinel-2b", ("B5", "B8A", "B11"))


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_hyperstack_has_bands_only_along_one_fitting_axis(tmp_path, kind):
    def saved(array, axes):
        tifffile.imwrite(tmp_path / "a.tif", array, metadata={"axes": axes}, **{kind: True})
        return tmp_path / "a.tif"

    assert np.array_equal(stored(saved(STACK, "CYX")), STACK.transpose(1, 2, 0))
    assert np.array_equal(stored(saved(STACK[0], "YX")), STACK[0, ..., None])
    assert "3 times (T) × 5 channels (C)" in refusal(saved(np.stack([STACK] * 3), "TCYX")).detail
    assert refusal(path := saved(STACK, "TYX")).choices == ("chw",)
    assert np.array_equal(stored(path, layout="chw"), STACK.transpose(1, 2, 0))


def test_hyperstacks_give_their_labels(tmp_path):
    names, centres = list("abcde"), [400.0, 450.0, 500.0, 550.0, 600.0]
    channels = {"Name": names, "EmissionWavelength": centres}
    tifffile.imwrite(tmp_path / "a.tif", STACK, ome=True, metadata={"axes": "CYX", "Channel": channels})
    labels = {"axes": "ZYX", "Labels": [f"{centre:g} nm" for centre in centres]}
    # ImageJ saves a large stack with one page, and the other planes behind it.
    tifffile.imwrite(tmp_path / "b.tif", STACK, imagej=True, metadata=labels, truncate=True)
    assert read(tmp_path / "a.tif").info.band_names == tuple(names)
    for name in ("a.tif", "b.tif"):
        assert read(tmp_path / name).info.wavelengths == tuple(centres)
        assert np.array_equal(stored(tmp_path / name), STACK.transpose(1, 2, 0))


@pytest.mark.parametrize("dtype", [None, "int16"])
def test_a_cog_is_valid_compressed_and_keeps_its_labels(tmp_path, dtype):
    values = np.linspace(0, 1, 600 * 700 * 3, dtype=np.float32).reshape(600, 700, 3)
    values[5, 5] = np.nan
    cube = Cube.from_array(
        values, wavelengths=(400, 500, 600), fwhm=(9, 9, 9), crs=UTM["crs"], transform=UTM["transform"][:6]
    )
    write(cube, path := tmp_path / "a.tif", "cog", dtype=dtype)
    assert cog_validate(path, strict=True, quiet=True) == (True, [], [])
    with rasterio.open(path) as file:
        assert (file.compression.name, file.overviews(1)) == ("deflate", [2])
    np.testing.assert_allclose(read(path).values(), values, atol=5e-5 * bool(dtype))
    assert read(path).info.replace(dtype="float32", scale=1.0, nodata=None, stated=()) == cube.info
    assert list(tmp_path.iterdir()) == [path]


def test_the_command_line_refuses_a_file_on_which_hdf5_never_returns(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["cube"] = CUBE
        file["cube"].attrs["crs"] = "EPSG:32633"
    content = bytearray(path.read_bytes())
    # An object of no size in the global heap, over which the library never steps.
    first = content.index(b"GCOL") + 16
    content[first : first + 16] = bytes(16)
    path.write_bytes(content)
    done = subprocess.run(
        [sys.executable, "-m", "spectralift", "info", path], capture_output=True, text=True, timeout=100
    )
    assert (done.returncode, "damaged" in done.stderr) == (1, True)
