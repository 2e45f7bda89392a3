"""npy, npz, MAT, HDF5 and NetCDF-4."""

import h5py
import hdf5storage
import netCDF4
import numpy as np
import pytest
import rasterio
from scipy.io import loadmat, savemat

from spectralift import read
from tests.formats.samples import CUBE, npy_bytes, refusal, stored

WAVELENGTHS = np.array([0.4, 0.5, 0.6, 0.7])


def save_h5(path, variables, **options):
    with h5py.File(path, "w") as file:
        for name, value in variables.items():
            file.create_dataset(name, data=value, **options)


SAVERS = {
    "a.npz": lambda path, variables: np.savez_compressed(path, **variables),
    "v5.mat": savemat,
    "v7.mat": lambda path, variables: savemat(path, variables, do_compression=True),
    "struct.mat": lambda path, variables: savemat(path, {"scene": variables}, do_compression=True),
    "v73.mat": lambda path, variables: hdf5storage.savemat(str(path), variables),
    "plain.h5": save_h5,
    "gzip.h5": lambda path, variables: save_h5(path, variables, compression=1),
}


@pytest.fixture(params=SAVERS)
def saved(request, tmp_path):
    def save(**variables):
        SAVERS[request.param](tmp_path / request.param, variables)
        return tmp_path / request.param

    return save


def test_the_cube_and_its_wavelengths_are_found_among_other_variables(saved):
    cube = read(
        saved(labels=np.ones((2, 3)), data=CUBE, wavelength=WAVELENGTHS, scale_factor=np.array([4.0]))
    )
    assert np.array_equal(cube.values(), CUBE)
    assert (cube.info.dtype, cube.info.wavelengths) == ("uint16", (400, 500, 600, 700))


def test_two_cubes_are_listed_and_one_can_be_chosen(saved):
    path = saved(first=CUBE, second=CUBE + 1)
    for options in ({}, {"variable": "third"}):
        assert all(word in refusal(path, **options).detail for word in ("first 2×3×4", "second", "variable"))
    assert np.array_equal(stored(path, variable="second"), CUBE + 1)


def test_a_file_with_no_cube_lists_what_it_has(saved):
    assert "spectra 5×4" in refusal(saved(spectra=np.ones((5, 4)), waves=CUBE * 1j)).detail


def test_the_wavelengths_tell_which_axis_is_bands(saved):
    assert np.array_equal(stored(saved(data=CUBE.transpose(2, 0, 1), wl=WAVELENGTHS)), CUBE)


@pytest.mark.parametrize(("layout", "axes"), [("chw", (2, 0, 1)), ("hcw", (0, 2, 1))])
def test_the_user_can_give_the_layout(saved, layout, axes):
    assert np.array_equal(stored(saved(data=CUBE.transpose(axes)), layout=layout), CUBE)


def test_band_numbers_are_not_taken_for_wavelengths(saved):
    assert read(saved(data=CUBE, bands=np.array([3, 5, 7, 90]), wl=np.arange(1, 5))).info.wavelengths is None


@pytest.mark.parametrize("array", [CUBE, np.asfortranarray(CUBE), CUBE.astype(">f8"), CUBE[None]])
def test_npy_in_any_order_gives_the_cube_whatever_its_name(tmp_path, array):
    (path := tmp_path / "named.tif").write_bytes(npy_bytes(array))
    assert np.array_equal(stored(path), CUBE)


@pytest.mark.parametrize("array", [CUBE[0], CUBE * 1j, CUBE.astype(object), CUBE.astype(str), CUBE[:0]])
def test_npy_that_is_no_cube_is_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    assert refusal(tmp_path / "a.npy").code == "no_cube"


def test_wavelengths_that_fit_the_first_axis_suggest_the_layout(tmp_path):
    np.save(tmp_path / "a.npy", CUBE.transpose(2, 0, 1))
    assert "layout=chw" in refusal(tmp_path / "a.npy", wavelengths=WAVELENGTHS).detail


@pytest.mark.parametrize("dtype", ["u1", "i2"])
def test_mat_doubles_stored_as_small_integers_keep_their_values(tmp_path, dtype):
    savemat(path := tmp_path / "a.mat", {"a": CUBE.astype(dtype)})
    content = bytearray(path.read_bytes())
    content[144] = 6  # The class: double.
    path.write_bytes(content)
    assert loadmat(path, mat_dtype=True)["a"].dtype == np.float64
    assert np.array_equal(read(path).values(), CUBE)


def test_netcdf_gives_its_axes_packing_and_map_position(tmp_path):
    with netCDF4.Dataset(path := tmp_path / "a.nc", "w") as file:
        axes = {"time": [0], "wavelength": WAVELENGTHS, "x": [105, 115, 125], "y": [995, 985]}
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f4", name)[:] = values
        file.createVariable("utm", "i4").crs_wkt = rasterio.CRS.from_epsg(32633).to_wkt()
        variable = file.createVariable("rho", "i2", tuple(axes), zlib=True)
        variable.setncatts({"scale_factor": np.float32(0.01), "add_offset": 2.0, "grid_mapping": "utm"})
        variable[0] = np.ma.masked_where(CUBE.T == 5, CUBE.T * 0.01 + 2)
    cube = read(path)
    np.testing.assert_allclose(cube.values(), np.where(CUBE == 5, np.nan, CUBE * 0.01 + 2), rtol=1e-6)
    assert (cube.info.scale, cube.info.wavelengths) == (0.01, (400, 500, 600, 700))
    assert (cube.info.crs, cube.info.transform) == ("EPSG:32633", (10, 0, 100, 0, -10, 1000))


@pytest.mark.parametrize("mask", [np.array([[0, 4, 0], [0, 0, 0]]), np.eye(4, 6, 2) * [[0], [1], [0], [0]]])
def test_a_mask_leaves_out_its_pixels_and_keeps_the_stored_values(tmp_path, mask):
    np.save(tmp_path / "a.npy", CUBE)
    np.save(tmp_path / "clouds.npy", mask != 0)
    for given in (mask, tmp_path / "clouds.npy"):
        cube = read(tmp_path / "a.npy", mask=given)
        assert np.array_equal(cube, CUBE)
        assert np.argwhere(np.isnan(cube.values()).all(axis=2)).tolist() == [[0, 1]]
    assert refusal(tmp_path / "a.npy", mask=mask.T).code == "invalid_mask"


@pytest.mark.parametrize("types", [["<u2"] * 4, ["u1", ">i2", "<f4", "<u2"]])
def test_earth_engines_records_are_bands(tmp_path, types):
    names = ("B8", "B2", "B3", "B4")
    np.save(
        tmp_path / "a.npy", np.rec.fromarrays(CUBE.transpose(2, 0, 1), list(zip(names, types, strict=True)))
    )
    cube = read(tmp_path / "a.npy")
    assert cube.info.band_names == names
    assert np.array_equal(cube, CUBE)
