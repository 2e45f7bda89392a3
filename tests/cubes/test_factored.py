"""Cubes of coefficients and a basis, and the files that are made from them block by block."""

from itertools import pairwise

import numpy as np
import pytest
import tifffile
from threadpoolctl import threadpool_limits

from spectralift import Cube, CubeInfo, InvalidInput, read, write
from spectralift.cubes.factored import Factored, pack, unpack
from spectralift.formats import blocks, geotiff
from spectralift.formats.blocks import Blocks

RANDOM = np.random.default_rng(0)
COEFFICIENTS = (RANDOM.normal(size=(150, 141, 20)) * 0.7 ** np.arange(20)).astype(np.float32)
COEFFICIENTS[3, 4] = COEFFICIENTS[140:, 130:] = np.nan
BASIS = np.linalg.qr(RANDOM.normal(size=(45, 20)))[0].T.astype(np.float32)
BASIS[:, 7] = np.nan
SPECTRA = np.maximum(COEFFICIENTS @ BASIS, 0)
PACKED = Cube(Factored(pack(COEFFICIENTS), BASIS, True), CubeInfo(shape=SPECTRA.shape, dtype="float32"))


def test_a_pixel_keeps_its_precision_beside_one_that_is_far_brighter():
    coefficients = COEFFICIENTS[:2, :50] * np.float32(10) ** RANDOM.integers(-12, 12, (2, 50, 1)).astype("f4")
    coefficients[0, 0] = 0
    errors = np.abs(unpack(pack(coefficients)) - coefficients).max(2)
    assert (errors <= 2e-5 * np.abs(coefficients).max(2)).all()


@pytest.mark.parametrize("suffix", ["npy", "tif", "h5"])
def test_a_window_of_some_bands_is_written_as_its_spectra(suffix, tmp_path):
    write(PACKED, path := tmp_path / f"part.{suffix}", window=(2, 3, 145, 135), bands=[44, 7, 0])
    np.testing.assert_allclose(read(path).values(), SPECTRA[2:147, 3:138, [44, 7, 0]], atol=2e-5)


def test_int16_takes_the_finest_step_that_fits_the_one_brightest_value(tmp_path):
    coefficients = COEFFICIENTS.copy()
    coefficients[-20, -20] *= 6.6 / np.nanmax(SPECTRA[-20, -20])
    cube = Cube(Factored(coefficients, BASIS, True), PACKED.info)
    write(cube, path := tmp_path / "whole.tif", dtype="int16")
    assert read(path).info.scale == 0.0005
    np.testing.assert_allclose(read(path).values(), np.asarray(cube), atol=0.000251)
    with pytest.raises(InvalidInput, match="Give a larger scale"):
        write(cube, tmp_path / "other.tif", dtype="int16", scale=0.0002)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("classic_bytes", [1 << 30, 0], ids=["TIFF", "BigTIFF"])
def test_another_reader_finds_the_tiles(classic_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(geotiff, "_CLASSIC_BYTES", classic_bytes)
    write(PACKED, path := tmp_path / "whole.tif")
    with tifffile.TiffFile(path) as file:
        assert file.is_bigtiff == (classic_bytes == 0)
        np.testing.assert_allclose(np.moveaxis(file.asarray(), 0, 2), SPECTRA, atol=2e-5)


@pytest.mark.parametrize("layout", [Blocks.of_tiles, Blocks.of_pixels])
@pytest.mark.parametrize("piece_bytes", [10_000, 200_000])
def test_ranges_add_up_to_the_saved_file(layout, piece_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_PIECE_BYTES", piece_bytes)
    monkeypatch.setattr(blocks, "STRIP_BYTES", 20 * piece_bytes)
    made = layout(PACKED)
    made.save(path := tmp_path / "values", b"")
    edges = [0, *np.sort(np.random.default_rng(1).integers(1, made.size, 6)).tolist(), made.size]
    with threadpool_limits(1):
        parts = [b"".join(made.stream(range(*ends))) for ends in pairwise(edges)]
    assert b"".join(parts) == path.read_bytes()
