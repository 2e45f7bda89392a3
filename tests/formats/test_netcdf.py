"""The CF conventions, in NetCDF files that other libraries write and in those that they read."""

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pyproj
import pytest
import rasterio
import rioxarray
import xarray as xr
from scipy.io import loadmat, savemat

from spectralift import Cube, read, write
from tests.formats.samples import CUBE, UTM, refusal, stored

PLANES = CUBE.transpose(2, 0, 1).astype("i2")
CENTRES = (400, 500, 600, 700)
PLACE = {"crs": UTM["crs"], "transform": UTM["transform"][:6]}
AXES = {"y": [5799995.0, 5799985], "x": [300005.0, 300015, 300025]}


@pytest.fixture(params=["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT"])
def saved(request, tmp_path):
    def save(labelled, **attributes):
        (path := tmp_path / "a.nc").unlink(missing_ok=True)
        labelled.to_netcdf(path, format=request.param)
        if attributes:
            with netCDF4.Dataset(path, "a") as file:
                file["data"].setncatts(attributes)
        return path

    return save


def planes(**coordinates):
    return xr.DataArray(PLANES, coordinates, ("band", "y", "x"), name="data")


@pytest.mark.filterwarnings("ignore:.*missing_value|.*multiple fill")
@pytest.mark.parametrize(
    "attributes",
    [
        {"valid_range": np.int16([2, 20])},
        {"valid_min": np.int16(3), "missing_value": np.int16(9)},
        {"valid_max": np.int16(20), "scale_factor": 0.5, "add_offset": 1.0},
        {"missing_value": np.int16([4, 7])},
    ],
)
def test_no_data_is_what_netcdf4_python_masks(saved, attributes):
    path = saved(planes(), **attributes)
    with netCDF4.Dataset(path) as file:
        wanted = file["data"][:].astype(float).filled(np.nan).transpose(1, 2, 0)
    assert np.isnan(wanted).any()
    np.testing.assert_array_equal(read(path).values(), wanted)
    with xr.open_dataarray(path) as labelled:
        np.testing.assert_array_equal(Cube.from_array(labelled).values(), wanted)


def test_a_valid_range_in_physical_values_is_understood(saved):
    values = read(saved(planes(), scale_factor=0.01, valid_range=[0.02, 0.2])).values()
    assert np.array_equal(np.isnan(values), (CUBE < 2) | (CUBE > 20))


def test_a_text_coordinate_names_the_bands_wherever_their_axis_is(saved):
    names = ("B04", "B03", "B8A", "nir")
    cube = read(saved(planes(band=list(names)).rename(band="layer", x="i", y="j")))
    assert np.array_equal(cube, CUBE)
    assert cube.info.band_names == names


def test_a_coordinate_in_micrometres_gives_the_wavelengths(saved):
    labelled = planes(band=("band", np.divide(CENTRES, 1000), {"units": "um"}))
    assert read(saved(labelled)).info.wavelengths == CENTRES


def test_times_are_not_taken_for_bands(saved):
    path = saved(planes().rename(band="time"))
    assert refusal(path).choices == ("chw",)
    assert np.array_equal(stored(path, layout="chw"), CUBE)
    assert "(time, band, y, x)" in refusal(saved(planes().expand_dims(time=2))).detail


@pytest.mark.parametrize(
    "names",
    [
        ("B2", "B8", "B8A", "B11"),
        ("blue", "green", "red", "nir"),
        ("Rrs_443", "Rrs_560", "Rrs_665", "Rrs_1020"),
    ],
)
def test_one_variable_a_band_makes_a_cube(saved, names):
    layers = {name: (("time", "y", "x"), plane[None]) for name, plane in zip(names, PLANES, strict=True)}
    path = saved(xr.Dataset(layers | {"SCL": layers[names[0]]}, AXES).rio.write_crs(UTM["crs"]))
    cube = read(path)
    assert np.array_equal(cube, CUBE)
    assert (cube.info.band_names, cube.info.crs, cube.info.transform) == (names, *PLACE.values())
    assert cube.info.wavelengths == ((443, 560, 665, 1020) if "Rrs_443" in names else None)
    assert np.array_equal(stored(path, bands=[names[2], "SCL"]), CUBE[..., [2, 0]])
    assert np.array_equal(stored(path, bands=[3, names[1]]), CUBE[..., [3, 1]])


def test_a_grid_mapping_of_parameters_alone_gives_the_crs(saved):
    terms = {key: value for key, value in pyproj.CRS(UTM["crs"]).to_cf().items() if key != "crs_wkt"}
    in_km = {name: (name, np.divide(values, 1000), {"units": "km"}) for name, values in AXES.items()}
    info = read(saved(planes(**in_km, projection=((), 0, terms)), grid_mapping="projection")).info
    assert pyproj.CRS(info.crs).equals(UTM["crs"], ignore_axis_order=True)
    np.testing.assert_allclose(info.transform, PLACE["transform"], atol=1e-6)


@pytest.mark.parametrize("compression", [hdf5plugin.Zstd(), hdf5plugin.Blosc(), hdf5plugin.LZ4()])
def test_other_compressions_are_read(tmp_path, compression):
    hdf5plugin.register(force=True)  # netCDF4 offers plugins too, which cannot write through h5py.
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", data=np.tile(CUBE, (9, 9, 1)), **compression)
    assert np.array_equal(stored(tmp_path / "a.h5"), np.tile(CUBE, (9, 9, 1)))


def test_an_unknown_compression_is_named(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", (2, 3, 4), "i2", compression=40000, allow_unknown_filter=True)
    assert "filter 40000" in refusal(tmp_path / "a.h5").detail


@pytest.mark.parametrize("turned", [False, True])
def test_bands_by_pixels_are_unfolded_as_matlab_would(tmp_path, turned):
    matrix = CUBE.reshape(6, 4, order="F")
    savemat(
        path := tmp_path / "a.mat", {"Y": matrix if turned else matrix.T, "nRow": 2, "nCol": 3, "wl": CENTRES}
    )
    assert np.array_equal(stored(path), CUBE)
    assert read(path, variable="Y").info.wavelengths == CENTRES


def test_a_matrix_is_a_table_if_wavelengths_or_the_user_say_so(tmp_path):
    rows = CUBE.reshape(6, 4)
    np.save(bare := tmp_path / "a.npy", rows)
    np.savez(labelled := tmp_path / "a.npz", spectra=rows.T, wavelengths=CENTRES, names=list("abcdef"))
    assert (refusal(bare).field, refusal(bare).choices) == ("layout", ("table",))
    for table in (read(bare, layout="table"), read(bare, wavelengths=CENTRES), read(labelled)):
        assert np.array_equal(table, rows)
    assert read(labelled).info.sample_names == tuple("abcdef")


def test_the_variables_to_choose_from_are_given_to_programs(tmp_path):
    np.savez(path := tmp_path / "a.npz", first=CUBE, second=CUBE, labels=CUBE[0])
    for options in ({}, {"variable": "third"}):
        assert (refusal(path, **options).field, refusal(path, **options).choices) == (
            "variable",
            ("first", "second"),
        )


@pytest.mark.parametrize("dtype", [None, "float32", "int16"])
def test_our_netcdf_opens_in_xarray_rioxarray_and_gdal(tmp_path, dtype):
    cube = Cube.from_array(CUBE, wavelengths=CENTRES, band_names=list("abcd"), scale=0.5, nodata=5, **PLACE)
    write(cube, path := tmp_path / "a.nc", dtype=dtype)
    wanted = cube.values().transpose(2, 0, 1)
    with (
        xr.open_dataarray(path, decode_coords="all") as ours,
        rioxarray.open_rasterio(path, mask_and_scale=True) as theirs,
    ):
        for labelled in (ours, theirs):
            np.testing.assert_allclose(labelled, wanted, atol=1e-6)
            assert labelled.dims == ("wavelength", "y", "x")
            assert (tuple(labelled.wavelength.values), list(labelled.x.values)) == (CENTRES, AXES["x"])
            assert (labelled.rio.crs, labelled.rio.transform()) == (UTM["crs"], UTM["transform"])


def test_our_hdf5_has_named_dimensions_in_xarray(tmp_path):
    write(Cube.from_array(CUBE, wavelengths=CENTRES), tmp_path / "a.h5")
    with xr.open_dataset(tmp_path / "a.h5", engine="netcdf4") as dataset:
        assert dict(dataset.sizes) == {"row": 2, "column": 3, "band": 4}


def test_mat_7_3_is_read_as_ntires_loader_does(tmp_path):
    write(Cube.from_array(CUBE.astype("f4"), wavelengths=CENTRES), path := tmp_path / "a.mat", "mat73")
    with h5py.File(path) as file:
        assert np.array_equal(np.array(file["cube"]).T, CUBE)
        assert tuple(np.array(file["bands"]).squeeze()) == CENTRES


FORMATS = ["nc", "h5", "mat", "mat73", "tif", "envi"]
RPCS = rasterio.rpc.RPC(
    **dict.fromkeys(("height_off", "height_scale", "lat_off", "lat_scale", "long_off", "long_scale"), 2.5),
    **dict.fromkeys(("line_off", "line_scale", "samp_off", "samp_scale"), 10.0),
    **{f"{axis}_{part}_coeff": [1.0] + [0.25] * 19 for axis in ("line", "samp") for part in ("num", "den")},
)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("count", [1, 6])
def test_a_table_stays_one_with_its_names_and_bad_bands(tmp_path, format, count):
    known = {"wavelengths": CENTRES, "sample_names": tuple("aßcdef"[:count]), "bad_bands": (1,)}
    write(
        table := Cube.from_array(CUBE.reshape(6, 4)[:count], "table", **known), path := tmp_path / "a", format
    )
    assert read(path).info == table.info
    assert np.array_equal(read(path), table)
    if format == "mat":
        assert np.array_equal(loadmat(path, appendmat=False)["cube"], table)


@pytest.mark.parametrize("format", FORMATS)
def test_control_points_and_rpcs_follow_a_window_into_each_format(tmp_path, format):
    points = [(0, 0, 13.0, 52.0, 0), (0, 3, 13.3, 52.1, 0), (2, 0, 13.1, 51.8, 0)]
    cube = Cube.from_array(CUBE, crs="EPSG:4326", gcps=points, rpcs=RPCS.to_gdal())
    write(cube, path := tmp_path / "a", format, window=(1, 2, 1, 1))
    info = read(path).info
    np.testing.assert_allclose(info.gcps, np.subtract(points, (1, 2, 0, 0, 0)))
    assert (info.crs, info.transform) == ("EPSG:4326", None)
    kept = rasterio.rpc.RPC.from_gdal(info.rpcs)
    assert (kept.line_off, kept.samp_off, kept.samp_den_coeff) == (9, 8, RPCS.samp_den_coeff)


def test_a_swaths_geolocation_arrays_come_back_from_netcdf(tmp_path):
    rows, columns = np.mgrid[:150, :100] / 100
    place = {
        "lon": (("a", "b"), 13 + columns + 0.1 * rows**2),
        "lat": (("a", "b"), 52 - rows + np.sin(columns) / 9),
    }
    xr.DataArray(np.ones((150, 100, 2)), place, ("a", "b", "band"), name="data").to_netcdf(tmp_path / "in.nc")
    cube = read(tmp_path / "in.nc")
    assert len(cube.info.gcps) == 33**2
    write(cube, tmp_path / "out.nc", window=(20, 30, 100, 50))
    with xr.open_dataarray(tmp_path / "out.nc") as result:
        for ours, theirs in (("longitude", "lon"), ("latitude", "lat")):
            np.testing.assert_allclose(result[ours], place[theirs][1][20:120, 30:80], atol=1e-7, rtol=0)


@pytest.mark.parametrize("place", [{}, {"crs": UTM["crs"], "transform": (8, 6, 300000, 6, -8, 5800000)}])
def test_a_picture_with_no_map_axes_is_upright_in_gdal_and_xarray(tmp_path, place):
    write(Cube.from_array(CUBE, **place), path := tmp_path / "a.nc")
    with rasterio.open(f"netcdf:{path}:cube") as file, xr.open_dataset(path) as labelled:
        assert np.array_equal(file.read().transpose(1, 2, 0), CUBE)
        assert np.array_equal(labelled.cube.transpose("y", "x", ...), CUBE)
    assert read(path).info.transform == place.get("transform")
