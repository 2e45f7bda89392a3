"""What a header or a sidecar states is applied."""

import numpy as np
import pytest
import rasterio
import xarray as xr
from PIL import Image

from spectralift import Cube, read
from tests.formats.samples import CUBE, HEADER, UTM, envi_pair, gdal_file, refusal, zipped

TURNED = rasterio.Affine(8, 6, 300000, 6, -8, 5800000)
CENTRES = (450, 550, 650, 750)


def with_units(folder, kind, units, scale=1.0):
    if kind == "envi":
        return envi_pair(folder, HEADER + f"data units = {units}\ndata gain values = {{{scale}}}\n")
    if kind == "tif":

        def edit(file):
            file.units, file.scales = [units] * 4, [scale] * 4

        return gdal_file(folder / "a.tif", CUBE, edit)
    attributes = {"units": units, "scale_factor": scale}
    xr.DataArray(CUBE, dims=("y", "x", "band"), attrs=attributes).to_netcdf(folder / "a.nc")
    return folder / "a.nc"


@pytest.mark.parametrize("kind", ["envi", "tif", "nc"])
@pytest.mark.parametrize(
    ("units", "scale", "factor"),
    [("%", 1, 0.01), ("Reflectance (percent)", 0.01, 1e-4), ("%", 1e-4, 1e-4), ("1", 1, 1), ("%*100", 1, 1)],
)
def test_percent_is_applied_once(tmp_path, kind, units, scale, factor):
    np.testing.assert_allclose(read(with_units(tmp_path, kind, units, scale)).values(), CUBE * factor, 1e-6)


@pytest.mark.parametrize("kind", ["envi", "tif", "nc"])
@pytest.mark.parametrize("units", ["W m-2 sr-1 um-1", "uW/cm^2/nm/sr", "mW.m-2.sr-1.nm-1", "sr-1"])
def test_radiance_is_known_by_its_units(tmp_path, kind, units):
    assert read(with_units(tmp_path, kind, units)).info.quantity == ("radiance" if "W" in units else None)


def test_a_labelled_array_in_percent_is_not_taken_for_one_that_is_scaled_already():
    labelled = xr.DataArray(CUBE + 0.5, dims=("y", "x", "band"), attrs={"units": "percent"})
    np.testing.assert_allclose(Cube.from_array(labelled).values(), (CUBE + 0.5) / 100, 1e-6)


@pytest.mark.parametrize("of_bands", [False, True])
def test_wavelengths_and_bad_bands_in_a_geotiffs_envi_domain(tmp_path, of_bands):
    def edit(file):
        if not of_bands:
            return file.update_tags(ns="ENVI", wavelength="{.45, .55, .65, .75}", bbl="{1,0,1,1}")
        for band, centre in enumerate(CENTRES, 1):
            file.update_tags(band, ns="ENVI", wavelength=centre, bbl=int(band != 2))

    info = read(gdal_file(tmp_path / "a.tif", CUBE, edit)).info
    assert (info.wavelengths, info.bad_bands) == (CENTRES, (1,))


def test_envis_wavelengths_may_be_in_the_plural(tmp_path):
    assert read(envi_pair(tmp_path, HEADER + "wavelengths = {450,550,650,750}")).info.wavelengths == CENTRES


@pytest.mark.parametrize("zip_it", [False, True])
@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jpg"])
def test_what_gdal_writes_beside_a_picture_is_applied(tmp_path, name, zip_it):
    def edit(file):
        file.descriptions = "nir", "red", "green"

    plain = {"profile": "BASELINE"} if name == "a.tif" else {}
    path = gdal_file(
        tmp_path / name, CUBE[..., :3].astype("u1"), edit, crs=UTM["crs"], transform=TURNED, **plain
    )
    assert (tmp_path / f"{name}.aux.xml").exists()
    if zip_it:
        path = zipped(tmp_path / "a.zip", {file.name: file for file in tmp_path.iterdir()})
    info = read(path).info
    assert (info.crs, info.transform) == (UTM["crs"], TURNED[:6])


@pytest.mark.parametrize(("name", "world"), [("a.tif", "a.tfw"), ("a.png", "a.pngw"), ("a.JPG", "a.JGW")])
def test_a_world_file_places_a_picture_where_gdal_does(tmp_path, name, world):
    Image.fromarray(CUBE[..., :3].astype("u1")).save(tmp_path / name)
    (tmp_path / world).write_bytes(b"8\r\n5\r\n6\r\n-7\r\n300000.5\r\n5800000\r\n\r\n")
    (tmp_path / "a.prj").write_text(rasterio.CRS.from_epsg(32633).to_wkt(version="WKT1_ESRI"))
    info = read(tmp_path / name).info
    with rasterio.open(tmp_path / name) as file:
        assert (info.crs, info.transform) == ("EPSG:32633", file.transform[:6])
    (tmp_path / world).write_text("8\n5\n")
    assert world in refusal(tmp_path / name).detail


def test_a_geotiffs_own_position_goes_before_a_world_file(tmp_path):
    (tmp_path / "a.tfw").write_text("1\n0\n0\n-1\n5\n5\n")
    assert read(gdal_file(tmp_path / "a.tif", CUBE, **UTM)).info.transform == UTM["transform"][:6]
