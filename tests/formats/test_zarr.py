"""Zarr as xarray and zarr write it, and ours as they read it."""

import json
import shutil

import numpy as np
import pytest
import rasterio
import xarray as xr
import zarr

from spectralift import Cube, read, write
from tests.formats.samples import CUBE, UTM, refusal

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
KNOWN = {"wavelengths": (400, 500, 600, 700), "crs": UTM["crs"], "transform": UTM["transform"][:6]}
VALUES = np.where(CUBE == 5, np.nan, CUBE / 100).astype("f4")


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    "packing", [{"_FillValue": -9999.0}, {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -1}]
)
def test_what_xarray_writes_is_read_as_a_folder_and_as_a_zip(tmp_path, version, packing):
    labelled = Cube.from_array(VALUES, **KNOWN).to_xarray()
    labelled.encoding |= packing | {"chunks": (3, 1, 2)}
    labelled.to_zarr(tmp_path / "a.zarr", zarr_format=version)
    for path in (tmp_path / "a.zarr", shutil.make_archive(tmp_path / "a", "zip", tmp_path, "a.zarr")):
        cube = read(path)
        np.testing.assert_allclose(cube.values(), VALUES, 1e-6)
        assert cube.info.model_dump(include=set(KNOWN)) == KNOWN


def test_a_bare_arrays_fill_of_zero_is_a_value(tmp_path):
    zarr.save_array(tmp_path / "a.zarr", CUBE, zarr_format=2)
    assert np.array_equal(read(tmp_path / "a.zarr").values(), CUBE)


@pytest.mark.parametrize("dtype", [None, "int16"])
def test_ours_replaces_an_older_store_and_opens_in_xarray_and_gdal(tmp_path, dtype):
    write(CUBE, path := tmp_path / "a.zarr")
    write(Cube.from_array(VALUES, band_names=list("abcd"), **KNOWN), path, dtype=dtype)
    found = xr.open_zarr(path).cube
    np.testing.assert_allclose(found.transpose("y", "x", "wavelength"), VALUES, atol=1e-5)
    assert found.band_names.values.tolist() == list("abcd")
    with rasterio.open(f'ZARR:"{path}":/cube') as file:
        assert (file.crs, file.transform) == (UTM["crs"], UTM["transform"])


def test_a_folder_of_other_files_is_never_replaced(tmp_path):
    (tmp_path / "a.zarr" / "thesis").mkdir(parents=True)
    with pytest.raises(OSError, match="not empty"):
        write(CUBE, tmp_path / "a.zarr")
    assert (tmp_path / "a.zarr" / "thesis").exists()


def test_pickled_or_damaged_chunks_are_refused(tmp_path):
    zarr.save_array(path := tmp_path / "a.zarr", CUBE, zarr_format=2)
    (path / "0.0.0").write_bytes(b"no chunk")
    assert "damaged" in refusal(path).detail
    about = json.loads((path / ".zarray").read_text())
    (path / ".zarray").write_text(
        json.dumps(
            about | {"dtype": "|O", "fill_value": "", "filters": [{"id": "vlen-utf8"}, {"id": "pickle"}]}
        )
    )
    assert "pickled" in refusal(path).detail
