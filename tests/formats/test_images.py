"""TIFF, PNG, JPEG and JPEG 2000."""

import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from spectralift import read
from tests.formats.samples import CUBE, UTM, gdal_file, refusal, stored

PHOTO = np.array([[[0, 10, 128], [188, 255, 64]]], np.uint8)
# From the curve in IEC 61966-2-1.
LIGHT = [[[0, 0.003035, 0.215861], [0.502886, 1, 0.051269]]]
NOISE = np.random.default_rng(0).integers(0, 4000, (40, 50, 6), np.uint16)


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (NOISE, {}),
        (NOISE, {"planarconfig": "contig", "tile": (16, 16), "compression": "zlib", "byteorder": ">"}),
        (NOISE.transpose(2, 0, 1), {"planarconfig": "separate", "bigtiff": True}),
        (NOISE.transpose(2, 0, 1), {}),
        (NOISE.transpose(2, 0, 1), {"imagej": True}),
    ],
)
def test_tiff_in_every_arrangement_gives_the_same_cube(tmp_path, array, options):
    tifffile.imwrite(tmp_path / "a.tif", array, photometric="minisblack", **options)
    cube = read(tmp_path / "a.tif")
    assert np.array_equal(cube, NOISE)
    assert (cube.info.transform, cube.info.encoding) == (None, "linear")


def test_geotiff_keeps_scale_offset_no_data_names_and_position(tmp_path):
    def edit(file):
        file.scales, file.offsets, file.descriptions = [1, 2, 3, 4], [-1] * 4, ["blue", "green", "red", "nir"]

    path = gdal_file(tmp_path / "a.tif", CUBE, edit, nodata=5, **UTM)
    cube = read(path, bands="NIR,1")
    expected = np.where(CUBE == 5, np.nan, CUBE * [1, 2, 3, 4] - 1)[..., [3, 1]]
    assert np.array_equal(cube.values(), expected, equal_nan=True)
    assert (cube.info.band_names, cube.info.crs) == (("nir", "green"), "EPSG:32633")
    assert cube.info.transform == UTM["transform"][:6]
    assert np.array_equal(read(path, scale=2, offset=0, nodata=99).values(), 2 * CUBE)


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_alpha_is_a_mask_and_not_a_band(tmp_path, name):
    rgba = np.dstack([CUBE[..., :3], [[255, 0, 255], [255, 128, 255]]]).astype(np.uint8)
    Image.fromarray(rgba).save(tmp_path / name)
    cube = read(tmp_path / name)
    assert np.array_equal(cube, CUBE[..., :3])
    assert np.array_equal(np.isnan(cube.values()).any(axis=2), rgba[..., 3] == 0)
    assert np.array_equal(stored(tmp_path / name, alpha=False), rgba)


def test_a_fourth_band_that_was_tagged_as_alpha_by_default_stays_a_band(tmp_path):
    bands = NOISE[..., :4].astype(np.uint8)
    path = gdal_file(tmp_path / "a.tif", bands, **UTM)
    assert np.array_equal(read(path).values(), bands)
    assert read(path, alpha=True).shape[2] == 3


def test_sixteen_bit_png_keeps_its_values(tmp_path):
    pixel = np.array([[[1000, 2000, 255]]], np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixel))
    assert np.array_equal(read(tmp_path / "a.png").values(), pixel)


def test_jpeg_2000_keeps_its_values(tmp_path):
    (tmp_path / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(NOISE, reversible=True, planar=False))
    assert np.array_equal(read(tmp_path / "a.jp2").values(), NOISE)


@pytest.mark.parametrize("palette", [False, True])
def test_a_photo_keeps_its_codes_and_gives_linear_light(tmp_path, palette):
    image = Image.fromarray(PHOTO)
    (image.quantize(2) if palette else image).save(tmp_path / "a.png")
    cube = read(tmp_path / "a.png")
    assert np.array_equal(cube, PHOTO)
    np.testing.assert_allclose(cube.values(), LIGHT, atol=1e-6)


def test_sixteen_bits_are_a_photo_only_with_an_srgb_profile(tmp_path):
    codes = PHOTO * np.uint16(257)
    tifffile.imwrite(
        tmp_path / "a.tif",
        codes,
        iccprofile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(),
    )
    plain, chunk = imagecodecs.png_encode(codes), b"sRGB\0"
    (tmp_path / "a.png").write_bytes(
        plain[:33] + b"\0\0\0\1" + chunk + zlib.crc32(chunk).to_bytes(4) + plain[33:]
    )
    for name in ("a.tif", "a.png"):
        np.testing.assert_allclose(read(tmp_path / name).values(), LIGHT, atol=1e-6)


def test_gamma_follows_the_users_word_then_the_files(tmp_path):
    linear = PngImagePlugin.PngInfo()
    linear.add(b"gAMA", (100_000).to_bytes(4))
    Image.fromarray(PHOTO).save(tmp_path / "linear.png", pnginfo=linear)
    Image.fromarray(PHOTO).save(tmp_path / "photo.png")
    Image.fromarray(PHOTO[..., 2]).save(tmp_path / "band.png")
    assert np.array_equal(read(tmp_path / "linear.png").values(), PHOTO)
    assert np.array_equal(read(tmp_path / "band.png").values(), PHOTO[..., 2:])
    assert np.array_equal(read(tmp_path / "photo.png", encoding="linear").values(), PHOTO)
    assert np.array_equal(read(tmp_path / "photo.png", scale=0.5).values(), PHOTO / 2)
    np.testing.assert_allclose(read(tmp_path / "linear.png", encoding="srgb").values(), LIGHT, atol=1e-6)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_is_a_photo_the_right_way_up(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(NOISE[..., :3].astype(np.uint8)).save(tmp_path / "a.jpg", exif=exif, subsampling=0)
    cube = read(tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as image:
        np.testing.assert_allclose(np.asarray(cube, float), ImageOps.exif_transpose(image), atol=2)
    assert cube.info.encoding == "srgb"


def test_a_stack_that_was_cut_short_is_refused_and_not_read_as_fewer_bands(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", NOISE.transpose(2, 0, 1), photometric="minisblack")
    path.write_bytes(path.read_bytes()[: NOISE.nbytes // 2])
    assert refusal(path).code == "damaged_file"


def test_pages_of_several_bands_are_refused_and_not_cut_to_the_first(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 8, 8, 3), np.uint8), photometric="rgb")
    assert "5 pages" in refusal(tmp_path / "a.tif").detail


@pytest.mark.parametrize(
    ("shape", "written", "options", "bands_first"),
    [
        ((10, 10, 50), {}, {}, False),
        ((50, 10, 10), {}, {}, True),
        ((20, 30, 8), {"metadata": {"axes": "YXC"}}, {}, False),
        ((8, 30, 6), {"metadata": {"axes": "CYX"}}, {}, True),
        ((44, 50, 60), {}, {"wavelengths": range(400, 460)}, False),
    ],
)
def test_the_band_axis_of_an_array_from_tifffile_is_found(tmp_path, shape, written, options, bands_first):
    array = np.random.default_rng(0).random(shape, np.float32)
    tifffile.imwrite(path := tmp_path / "a.tif", array, photometric="minisblack", **written)
    np.testing.assert_array_equal(stored(path, **options), array.transpose(1, 2, 0) if bands_first else array)


def test_an_array_from_tifffile_whose_bands_could_be_at_either_end_asks_for_the_layout(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.zeros((44, 50, 60), np.uint8), photometric="minisblack")
    assert "layout=hwc" in refusal(path).detail
    assert read(path, layout="hwc").shape == (44, 50, 60)
