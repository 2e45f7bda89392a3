"""Other ways in which files say what their axes, bands and numbers are."""

import gzip

import h5py
import numpy as np
import pytest
import tifffile
from rasterio.warp import transform
from scipy.io import savemat

from spectralift import InvalidInput, read, write
from spectralift.files.paths import cube_files
from spectralift.sensors.response_table import parse_table
from tests.formats.samples import CUBE, HEADER, UTM, gdal_file, refusal, stored

CENTRES = (450, 550, 650, 850)


@pytest.mark.parametrize(
    ("attributes", "field", "expected"),
    [
        ({"wavelength": "{450, 550, 650, 850}"}, "wavelengths", CENTRES),
        ({"wavelength_um": ["0.45", "0.55", "0.65", "0.85"]}, "wavelengths", CENTRES),
        ({"Scale Factor": 10000.0}, "scale", 1e-4),
        ({"reflectance_scale_factor": 10000}, "scale", 1e-4),
        ({"data ignore value": "15000"}, "nodata", 15000),
        ({"bad_band_list": [1, 0, 1, 1]}, "bad_bands", (1,)),
    ],
)
def test_attributes_that_were_copied_from_an_envi_header_count(tmp_path, attributes, field, expected):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["Reflectance"], file["Reflectance_unc"] = CUBE, CUBE
        file["Reflectance"].attrs.update(attributes)
    assert getattr(read(tmp_path / "a.h5").info, field) == expected


@pytest.mark.parametrize("compressed", [False, True])
def test_matlab_names_bands_in_a_cell_array(tmp_path, compressed):
    names = ("nir", "red", "green", "blue")
    pixels = {"Y": CUBE.T.reshape(4, 6), "nRows": 2, "nCols": 3, "band_names": np.array(names, object)}
    savemat(tmp_path / "a.mat", pixels, do_compression=compressed)
    assert read(tmp_path / "a.mat").info.band_names == names
    assert np.array_equal(stored(tmp_path / "a.mat"), CUBE)


@pytest.mark.parametrize(("shape", "axes"), [((3, 5, 6, 7), "TCYX"), ((3, 6, 7), "TYX")])
def test_times_that_tifffile_names_are_not_taken_for_bands(tmp_path, shape, axes):
    tifffile.imwrite(tmp_path / "a.tif", np.ones(shape), photometric="minisblack", metadata={"axes": axes})
    assert "3 times" in refusal(tmp_path / "a.tif").detail


def test_gzipped_envi_data_may_say_so_in_its_name(tmp_path):
    (tmp_path / "a.hdr").write_text(HEADER + "file compression = 1\n")
    (tmp_path / "a.img.gz").write_bytes(gzip.compress(CUBE.tobytes()))
    assert all(np.array_equal(stored(path), CUBE) for path in tmp_path.iterdir())


def test_band_numbers_before_centres_and_widths_are_not_taken_for_micrometres():
    with pytest.raises(InvalidInput, match="only counts"):
        parse_table("1,450,20\n2,550,20\n3,650,20")


@pytest.mark.parametrize(
    "crs", ["EPSG:2263", "+proj=tmerc +lon_0=9 +ellps=bessel +towgs84=598.1,73.7,418.2,0.2,0.05,-2.5,6.7"]
)
def test_envi_keeps_survey_feet_and_a_datums_shift(tmp_path, crs):
    cube = read(gdal_file(tmp_path / "a.tif", CUBE, **UTM | {"crs": crs}))
    write(cube, tmp_path / "b.img")
    there, back = (
        transform(each.info.crs, "EPSG:4326", [300000], [5800000])
        for each in (cube, read(tmp_path / "b.img"))
    )
    np.testing.assert_allclose(back, there, 0, 1e-8)


@pytest.mark.parametrize(("dtype", "divisor"), [("u2", 1), ("f4", 1), ("f4", 15000)])
def test_sentinel_2s_tags_apply_to_counts_of_any_type_but_not_twice(tmp_path, dtype, divisor):
    def tag(file):
        file.update_tags(BOA_QUANTIFICATION_VALUE=10000, BOA_ADD_OFFSET=-1000)

    counts = np.full((3, 3, 2), 3000.0)
    counts[2, :2] = [[0], [65535]]
    values = read(gdal_file(tmp_path / "a.tif", (counts / divisor).astype(dtype), tag)).values()
    assert values[0, 0] == pytest.approx([0.2, 0.2])
    assert np.isnan(values[2, :2]).all() == (divisor == 1)


def test_a_readme_among_text_spectra_is_passed_over(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("Wavelength\tx\n400\t0.1\n401\t0.2\n402\t0.3\n")
    (tmp_path / "README.txt").write_text("Measured in 2020.")
    assert read(tmp_path).info.sample_names == ("a", "b") == tuple(file.stem for file in cube_files(tmp_path))
