"""Colour profiles, orientation, and one photo giving one result from any file."""

import zlib

import colour
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from spectralift import Cube, InvalidInput, Reconstruction, read, reconstruct, train, write
from tests.formats.samples import refusal

CODES = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
DEEP = CODES * np.uint16(257)
LIGHT = colour.cctf_decoding(CODES / 255, "sRGB")
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def png(path, codes, before=(), after=()):
    """`before` and `after` are chunks, as (kind, content), on either side of the pixels."""

    def chunks(given):
        return b"".join(
            len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4) for kind, body in given
        )

    plain = imagecodecs.png_encode(codes)
    path.write_bytes(plain[:33] + chunks(before) + plain[33:-12] + chunks(after) + plain[-12:])
    return path


def fixed(*numbers):
    return b"".join(round(number * 100_000).to_bytes(4) for number in numbers)


def profile_of(space, gamma):
    white, *primaries = np.c_[[space.whitepoint, *space.primaries], np.ones(4)].tolist()
    return imagecodecs.cms_profile(
        "rgb", whitepoint=white, primaries=np.ravel(primaries).tolist(), gamma=gamma
    )


@pytest.mark.parametrize(
    "chunk", [(b"iCCP", b"ICC Profile\0\0" + zlib.compress(SRGB)), (b"gAMA", fixed(1 / 2.2))]
)
def test_a_16_bit_png_is_srgb_by_its_profile_whatever_that_is_called(tmp_path, chunk):
    cube = read(png(tmp_path / "a.png", DEEP, [chunk]))
    assert np.array_equal(cube, DEEP)
    np.testing.assert_allclose(cube.values(), LIGHT, atol=1e-6)


@pytest.mark.parametrize(("name", "gamma"), [("Display P3", 2.2), ("Adobe RGB (1998)", 2.2), ("sRGB", 1.8)])
@pytest.mark.parametrize("kind", ["png", "chunks", "tif", "jpg"])
def test_another_colour_space_becomes_linear_srgb(tmp_path, name, gamma, kind):
    space, path, codes = colour.RGB_COLOURSPACES[name], tmp_path / "a", CODES
    profile = profile_of(space, gamma)
    if kind == "png":
        png(path, DEEP, [(b"iCCP", b"sRGB or not\0\0" + zlib.compress(profile))])
    elif kind == "chunks":
        png(
            path,
            CODES,
            [(b"gAMA", fixed(1 / gamma)), (b"cHRM", fixed(*space.whitepoint, *space.primaries.ravel()))],
        )
    elif kind == "tif":
        tifffile.imwrite(path, DEEP, iccprofile=profile)
    else:
        Image.fromarray(CODES).save(path, "JPEG", icc_profile=profile, subsampling=0)
        codes = np.asarray(read(path, encoding="linear"))
    wanted = colour.RGB_to_RGB((codes / 255) ** gamma, space, colour.RGB_COLOURSPACES["sRGB"])
    np.testing.assert_allclose(read(path).values(), wanted, atol=2e-3)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["early", "late", "tif"])
def test_png_and_tiff_are_turned_upright_with_their_alpha(tmp_path, orientation, kind):
    rgba = np.dstack([CODES, np.where(CODES[..., 0] > 50, 255, 0).astype(np.uint8)])
    image = Image.fromarray(rgba)
    image.getexif()[274] = orientation
    chunks = [(b"eXIf", image.getexif().tobytes()[6:])]
    if kind == "tif":
        tifffile.imwrite(tmp_path / "a", rgba, extratags=[(274, "H", 1, orientation)])
    else:
        png(tmp_path / "a", rgba, *((chunks, ()) if kind == "early" else ((), chunks)))
    cube, wanted = read(tmp_path / "a"), np.asarray(ImageOps.exif_transpose(image))
    assert np.array_equal(cube, wanted[..., :3])
    assert np.array_equal(np.isnan(cube.values()[..., 0]), wanted[..., 3] == 0)


@pytest.mark.parametrize("slip", ["scan", "padding"])
def test_a_jpeg_with_a_harmless_slip_is_read_unless_it_is_cut_short(tmp_path, slip):
    Image.fromarray(np.tile(CODES, (4, 4, 1))).save(path := tmp_path / "a.jpg", subsampling=0)
    wanted, content = np.asarray(read(path), float), bytearray(path.read_bytes())
    scan = content.rindex(b"\xff\xda")
    if slip == "scan":
        content[scan + 12] = 0  # The last coefficient, which is 63 in every sequential JPEG.
    else:
        content[scan:scan] = bytes(3)
    path.write_bytes(content)
    np.testing.assert_allclose(np.asarray(read(path)), wanted, atol=2)
    path.write_bytes(content[:-300])
    assert refusal(path).code == "damaged_file"


@pytest.fixture(scope="module")
def pair():
    centres = np.arange(400, 701, 10)
    shapes = 0.5 + 0.4 * np.sin(centres / np.array([[30], [45], [70], [110]]))
    scene = np.random.default_rng(0).dirichlet(np.ones(4), (24, 24)) @ shapes
    return train(
        Cube.from_array(scene, wavelengths=centres),
        sensor="srgb",
        atoms=8,
        network_steps=0,
        patches=20,
        iterations=2,
    )


def test_one_photo_gives_one_result_from_any_file(tmp_path, pair):
    wanted = reconstruct(read(png(tmp_path / "a.png", CODES)), pair, "linear")
    for name in ("b.tif", "c.img", "d.npy"):
        write(CODES, tmp_path / name)
        assert np.array_equal(reconstruct(read(tmp_path / name), pair, "linear"), wanted)
    assert np.array_equal(reconstruct(CODES, pair, "linear"), wanted)
    assert "sRGB codes" in " ".join(Reconstruction(CODES, pair, "linear").report().decisions)


def test_16_bits_with_no_profile_need_the_users_word(tmp_path, pair):
    wanted = reconstruct(LIGHT, pair, "linear")
    with pytest.raises(InvalidInput, match="`encoding`") as caught:
        reconstruct(read(png(tmp_path / "a.png", DEEP)), pair, "linear")
    assert caught.value.choices == ("srgb", "linear")
    png(tmp_path / "b.png", np.rint(65535 * LIGHT).astype(np.uint16))
    for cube in (read(tmp_path / "a.png", encoding="srgb"), read(tmp_path / "b.png", encoding="linear")):
        np.testing.assert_allclose(reconstruct(cube, pair, "linear"), wanted, atol=1e-3)


@pytest.mark.parametrize("format", ["WEBP", "AVIF", "BMP", "GIF"])
def test_other_photo_formats_give_what_their_png_gives(tmp_path, format):
    exif, space = Image.Exif(), colour.RGB_COLOURSPACES["Display P3"]
    exif[274] = 6
    tags = {"exif": exif, "icc_profile": profile_of(space, 2.2)} if format in ("WEBP", "AVIF") else {}
    Image.fromarray(CODES).save(tmp_path / "a", format, **tags)
    with Image.open(tmp_path / "a") as image:
        ImageOps.exif_transpose(image).convert("RGB").save(tmp_path / "a.png")
    np.testing.assert_array_equal(read(tmp_path / "a").values(), read(tmp_path / "a.png").values())
    assert read(tmp_path / "a").shape == ((16, 12, 3) if tags else (12, 16, 3))


def test_a_photo_that_is_not_read_is_named_with_what_to_save_it_as(tmp_path):
    hdr = imagecodecs.avif_encode(DEEP >> 6, bitspersample=10, primaries=9, transfer=16)
    for content, word in ((b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"), (hdr, "HDR")):
        (tmp_path / "a").write_bytes(content)
        assert word in (detail := refusal(tmp_path / "a").detail)
        assert "PNG" in detail
