import io

import numpy as np
import pytest
from PIL import Image

from spectralift import Cube, CubeInfo, InvalidInput, simulate
from spectralift.analysis.previews import preview_limits, preview_png
from spectralift.cubes.rasters import Lazy
from spectralift.sensors.true_colour import rgb_weights

WAVELENGTHS = np.arange(1000.0, 399, -10)
# White, mid grey, red, green and blue.
SPECTRA = np.array(
    [[np.ones(61), np.full(61, 0.2159), WAVELENGTHS > 600, abs(WAVELENGTHS - 540) < 40, WAVELENGTHS < 480]]
)


def picture(cube, *arguments, **options):
    return np.asarray(Image.open(io.BytesIO(preview_png(cube, *arguments, **options))))


@pytest.mark.parametrize("scale", [1e-12, 1, 1e9])
@pytest.mark.parametrize("bands", [slice(None), [15, 35, 45, 54]])
def test_true_colour_keeps_grey_and_hues_at_any_scale(scale, bands):
    cube = Cube.from_array(np.tile(SPECTRA[..., bands], (9, 1, 1)) * scale, wavelengths=WAVELENGTHS[bands])
    white, grey, *colours = picture(cube)[0].astype(int)
    assert white.min() > 235
    assert np.ptp(white) == np.ptp(grey) == 0
    assert grey[0] / white[0] == pytest.approx(0.5, abs=0.01)
    assert np.argmax(colours, axis=1).tolist() == [0, 1, 2]


def test_true_colour_is_close_to_what_the_tables_of_the_cie_give():
    spectra = np.random.default_rng(0).random((20, 20, 7)).repeat(9, 2)[..., :61]
    cube = Cube.from_array(spectra, wavelengths=WAVELENGTHS)
    mixed = spectra @ rgb_weights(cube.info.wavelengths, np.ones(61, bool))
    np.testing.assert_allclose(mixed, simulate(cube, "srgb").values(), atol=0.03)


def test_a_photo_looks_as_it_did():
    codes = np.random.default_rng(0).integers(0, 200, (20, 30, 3), np.uint8)
    assert np.array_equal(picture(Cube.from_array(codes, encoding="srgb", scale=1 / 255)), codes)


def test_satellite_band_names_give_true_colour():
    cube = Cube.from_array(np.eye(4)[None], band_names=["B02", "B03", "B04", "B08"])
    assert picture(cube)[0].tolist() == [[0, 0, 255], [0, 255, 0], [255, 0, 0], [0, 0, 0]]


def test_one_band_is_stretched_over_valid_values_and_no_data_is_transparent():
    ramp = np.r_[-9999, np.arange(200.0)].reshape(1, -1, 1)
    grey, alpha = picture(Cube.from_array(np.dstack([-ramp, ramp]), nodata=-9999), [1])[0].T
    assert (grey[1], grey[101], grey[-1]) == (0, 128, 255)
    assert alpha.tolist() == [0] + [255] * 200


@pytest.mark.parametrize("value", [0, -1, np.nan])
@pytest.mark.parametrize("bands", [1, 2, 3, 61])
def test_a_blank_cube_gives_a_picture(value, bands):
    cube = Cube.from_array(np.full((3, 4, bands), value), wavelengths=WAVELENGTHS[-bands:])
    assert picture(cube).shape[:2] == (3, 4)


def test_a_huge_cube_is_only_sampled():
    shape, read = (100_000, 50_000, 8), []

    def fetch(rows, columns):
        part = np.broadcast_to(np.float32(1), shape)[rows, columns]
        read.append(part[..., 0].size)
        return part

    cube = Cube(Lazy(shape, np.float32, fetch), CubeInfo(shape=shape, dtype="float32"))
    assert picture(cube, size=200).shape == (200, 100, 3)
    assert sum(read) < 2 * 200 * 100


@pytest.mark.parametrize("bands", [[0, 1], [61], ["B1"]])
def test_wrong_bands_are_refused(bands):
    with pytest.raises(InvalidInput):
        preview_png(Cube.from_array(SPECTRA), bands)


@pytest.mark.parametrize("bands", [None, [3], [5, 20, 40]])
def test_with_the_whole_cubes_limits_a_window_is_that_part_of_the_whole_picture(bands):
    values = np.random.default_rng(0).random((30, 40, 61)) * np.linspace(0.1, 9, 40)[:, None]
    cube = Cube.from_array(values, wavelengths=WAVELENGTHS)
    part = picture(cube, bands, window=(4, 2, 10, 8), limits=preview_limits(cube, bands))
    np.testing.assert_array_equal(part, picture(cube, bands)[4:14, 2:10])
    assert picture(cube, bands, window=(4, 2, 10, 8)).mean() > 1.5 * part.mean()


def test_limits_are_the_values_drawn_black_and_white():
    cube = Cube.from_array(np.array([[[1.0], [2], [3], [4], [9]]]))
    assert picture(cube, [0], limits=(2, 4)).tolist() == [[0, 0, 128, 255, 255]]
    with pytest.raises(InvalidInput, match="a low and a high limit"):
        preview_png(cube, [0], limits=(1, 2, 3))
