"""Camera raw files, made here from a known picture."""

import numpy as np
import pytest
import tifffile

from spectralift import Reconstruction, read
from tests.formats.samples import refusal

BLACK, WHITE = 512, 15000
ROWS, COLUMNS = np.mgrid[:48, :64]
# Planes, which interpolation gives back exactly. The brightest is above what LibRaw would stretch to white.
LIGHT = np.dstack([0.1 + COLUMNS / 80, 0.2 + ROWS / 100, 0.05 + (ROWS + COLUMNS) / 400])
INSIDE = np.s_[2:-2, 2:-2]


def dng(path, light, orientation=1, thumbnail=True, mosaic=True):
    counts = np.minimum(np.rint(BLACK + light * (WHITE - BLACK)), 16383).astype("u2")
    camera = [(50706, "B", 4, (1, 4, 0, 0)), (50708, "s", 0, "A Camera"), (274, "H", 1, orientation)]
    camera += [(50728, "2I", 3, (1, 2, 1, 1, 2, 3))]  # A white balance, which must not be applied.
    tags = [(50714, "H", 1, BLACK), (50717, "H", 1, WHITE)]
    if mosaic:
        counts = np.take_along_axis(counts, (ROWS % 2 + COLUMNS % 2)[..., None], 2)[..., 0]
        tags += [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(path) as file:
        if thumbnail:
            small = np.zeros((6, 8, 3), "u1")
            file.write(small, photometric="rgb", subfiletype=1, subifds=1, metadata=None, extratags=camera)
        kind = {"photometric": 32803} if mosaic else {"photometric": 34892, "planarconfig": "contig"}
        file.write(counts, metadata=None, extratags=tags + camera * (not thumbnail), **kind)
    return path


@pytest.mark.parametrize("kind", [{}, {"thumbnail": False}, {"mosaic": False}])
def test_raw_is_the_light_between_the_black_and_white_levels_with_no_balance(tmp_path, kind):
    cube = read(dng(tmp_path / "named.tif", LIGHT, **kind))
    assert (cube.info.band_names, cube.info.known_linear) == (("R", "G", "B"), True)
    np.testing.assert_allclose(cube.values()[INSIDE], LIGHT[INSIDE], atol=1e-4)
    assert "clipped" not in " ".join(cube.info.decisions)


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, -1), (8, 1)])
def test_raw_is_turned_upright(tmp_path, orientation, turns):
    values = read(dng(tmp_path / "a.dng", LIGHT, orientation)).values()
    np.testing.assert_allclose(values[INSIDE], np.rot90(LIGHT, turns)[INSIDE], atol=1e-4)


def test_clipped_pixels_stand_at_one_and_get_a_larger_error(tmp_path):
    light = LIGHT * [0.9, 1.8, 2]
    cube, clipped = read(dng(tmp_path / "a.dng", light)), light[..., 1] > 1.02
    assert (cube.values()[clipped][:, 1] == 1).all()
    assert "clipped" in cube.info.decisions[-1]
    work = Reconstruction(cube, "nikon-d5100", check_input=False)
    errors = work.expected_error.values()[..., 0]
    assert errors[clipped].min() > np.median(errors[~clipped])


def test_a_raw_file_that_is_cut_short_or_unknown_is_refused(tmp_path):
    path = dng(tmp_path / "a.dng", LIGHT)
    path.write_bytes(path.read_bytes()[:-2000])
    assert "damaged" in refusal(path).detail
    path.write_bytes(b"\0\0\0\x18ftypcrx " + bytes(2000))
    assert "raw" in refusal(path).detail


def test_a_grey_tiff_from_a_camera_is_no_raw_file(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", ROWS.astype("u2"), extratags=[(271, "s", 0, "Canon")])
    assert np.array_equal(np.asarray(read(tmp_path / "a.tif"))[..., 0], ROWS)


def test_a_real_dng_has_its_mosaics_values(real_data):
    path = real_data / "photos" / "colorchart.dng"
    # The file's tags give its active area and levels, and a pattern that starts with red.
    red = (tifffile.imread(path)[26:1182:2, 152:1886:2] - 2056.0).clip(0) / (15000 - 2056)
    np.testing.assert_allclose(read(path).values()[::2, ::2, 0], red, atol=1e-4)
