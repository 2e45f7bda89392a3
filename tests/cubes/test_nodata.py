import netCDF4
import numpy as np
import pytest

from spectralift import Cube, read, write
from tests.formats.samples import CUBE, gdal_file


@pytest.mark.parametrize("fill", [np.finfo(np.float32).min, -3.40282e38])
def test_float32s_extreme_marks_no_data_to_however_many_digits_it_is_given(tmp_path, fill):
    cube = Cube.from_array(np.where(CUBE == 5, fill, CUBE).astype(np.float32), nodata=-3.40282e38)
    write(cube, tmp_path / "a.npy")
    for values in (cube.values(), np.load(tmp_path / "a.npy")):
        np.testing.assert_array_equal(np.isnan(values), CUBE == 5)


def test_nan_as_no_data_sets_the_files_value_aside(tmp_path):
    path = gdal_file(tmp_path / "a.tif", CUBE.astype(np.float32), nodata=0)
    assert (read(path).info.nodata, read(path, nodata=float("nan")).info.nodata) == (0, None)


@pytest.mark.parametrize("compressed", [False, True])
def test_netcdf_values_that_are_marked_unsigned_are_read_so_with_their_fill(tmp_path, compressed):
    wanted = CUBE + 40000
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        axes = [
            file.createDimension(name, size)
            for name, size in zip(("y", "x", "band"), CUBE.shape, strict=True)
        ]
        variable = file.createVariable("cube", "i2", axes, zlib=compressed, fill_value=40005 - 65536)
        variable[:] = wanted.view(np.int16)
        variable._Unsigned = "true"
    np.testing.assert_array_equal(read(tmp_path / "a.nc").values(), np.where(CUBE == 5, np.nan, wanted))
