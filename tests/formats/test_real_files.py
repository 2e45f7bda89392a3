"""Files that other programs wrote, against what independent readers found in them."""

import json
from dataclasses import replace

import numpy as np
import pytest
import tifffile

from spectralift import read
from tests.formats.samples import refusal


def test_every_sample_gives_what_an_independent_reader_found(real_data, subtests):
    entries = json.loads((real_data / "files" / "expected.json").read_text())
    assert entries
    for entry in entries:
        with subtests.test(entry["file"]):
            check_sample(real_data / "files" / entry["file"], entry)


def check_sample(path, entry):
    ambiguous = path.name in ("paris_data_hs_ms.mat", "white_point_selection.mat")
    cube = read(path, variable=entry["variable"] if ambiguous else None)
    values = np.asarray(cube)
    if path.name == "RGBA.uint16.tif":
        alpha = tifffile.imread(path)[..., 3]
        assert np.array_equal(np.isfinite(cube.values()).all(axis=2), alpha > 0)
        values = np.dstack([values, alpha])
    probe = entry["probe"]
    assert (list(values.shape), cube.info.dtype) == (entry["shape"], entry["dtype"])
    assert values.sum(dtype=np.float64) == pytest.approx(entry["sum"], rel=1e-9)
    assert values[probe["row"], probe["col"], :4].tolist() == probe["first_bands"]
    assert cube.info.wavelengths == pytest.approx(entry["wavelengths_nm"], abs=0.051)
    assert cube.info.nodata == entry["nodata"]
    if "sum_valid" in entry:
        valid = np.isfinite(replace(cube, info=cube.info.replace(bad_bands=())).values())
        assert (~valid).sum() == entry["nodata_count"]
        assert values[valid].sum(dtype=np.float64) == entry["sum_valid"]
    if "crs" in entry:
        assert cube.info.crs == entry["crs"]
        assert list(cube.info.transform or (1, 0, 0, 0, 1, 0)) == entry["transform"]


@pytest.mark.parametrize(
    ("name", "variables"),
    [("paris_data_hs_ms.mat", ["HSim", "MSim"]), ("white_point_selection.mat", ["white_spectrum"])],
)
def test_two_cubes_or_none_get_a_list_of_variables(real_data, name, variables):
    detail = refusal(real_data / "files" / name).detail
    assert all(word in detail for word in [*variables, "`variable`"])


def test_a_rotated_envi_map_position_is_kept(real_data):
    info = read(real_data / "files" / "AV_mastercal_testdata.hdr").info
    a, b, left, _, _, top = info.transform
    assert (info.crs, left, top) == ("EPSG:32610", 716737.401375353, 4322229.096619)
    assert (np.hypot(a, b), np.degrees(np.arctan2(b, a))) == pytest.approx((14.9, 71))
