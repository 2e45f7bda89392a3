"""A result's file says what made it, to Spectralift and to other programs."""

import json
import zipfile

import h5py
import numpy as np
import pytest
import rasterio
import xarray as xr
from scipy.io import loadmat
from spectral.io import envi

from spectralift import Cube, read, write
from spectralift.formats.registry import FORMATS
from tests.formats.samples import CUBE, UTM

PLAIN = {"estimate": "yes", "software": "Spectralift 9.9", "options": '{"bands": [1, 2]}', "empty": ""}
AWKWARD = PLAIN | {"input": ' Grün 🌱 }\r\nbands = 9\nx = {; <a b="&amp;"/> \0 \\u007b \' } # ', "}\n": "="}
PLACE = {"crs": UTM["crs"], "transform": UTM["transform"][:6]}
TAGGED = [name for name in FORMATS if name != "csv"]


def written(folder, format, **known):
    path = folder / f"a{FORMATS[format].suffix}"
    write(Cube.from_array(CUBE.astype("f4"), **PLACE, **known), path, format)
    return path


@pytest.mark.parametrize("format", TAGGED)
def test_any_text_comes_back_as_it_was_and_changes_nothing_else(tmp_path, format):
    plain = read(written(tmp_path, format)).info
    cube = read(written(tmp_path, format, provenance=AWKWARD))
    assert cube.info == plain.replace(provenance=AWKWARD)
    assert np.array_equal(np.ravel(cube), CUBE.ravel())


def test_other_programs_find_it_in_the_formats_own_tags(tmp_path):
    def path(format):
        return written(tmp_path, format, provenance=PLAIN)

    found = [loadmat(path("mat"))["spectralift_provenance"].item()]
    for format in ("tif", "cog"):
        with rasterio.open(path(format)) as file:
            found.append(file.tags()["spectralift_provenance"])
            assert "estimate" in file.tags()["TIFFTAG_IMAGEDESCRIPTION"]
    with h5py.File(path("h5")) as file:
        found.append(file["cube"].attrs["spectralift_provenance"])
    with xr.open_dataset(path("nc")) as file:
        found.append(file.cube.spectralift_provenance)
        assert Cube.from_array(file).to_xarray().spectralift_provenance == found[-1]
    with zipfile.ZipFile(path("envi")) as archive:
        archive.extractall(tmp_path)
    assert "estimate" in envi.open(tmp_path / "a.hdr").metadata["description"]
    with rasterio.open(tmp_path / "a.img") as file:
        found.append(file.tags(ns="ENVI")["spectralift_provenance"])
    assert list(map(json.loads, found)) == [PLAIN] * 6


@pytest.mark.parametrize("provenance", [AWKWARD, PLAIN | {"options": "ü" * 50_000}])
def test_numpy_opens_and_maps_an_npy_that_has_it(tmp_path, provenance):
    path = written(tmp_path, "npy", provenance=provenance)
    assert np.array_equal(np.load(path), CUBE)
    assert np.load(path, mmap_mode="r").offset % 64 == 0
    assert read(path).info.provenance["software"] == PLAIN["software"]


@pytest.mark.parametrize("format", sorted(set(TAGGED) - {"npy", "sli"}))
def test_a_file_keeps_each_bands_pixel_size_and_what_the_values_are(tmp_path, format):
    known = {
        "pixel_sizes": (1, 2, 2, 6),
        "pixel_corner": (-1, 0),
        "quantity": "radiance",
        "sensor": "landsat-8",
    }
    info = read(written(tmp_path, format, scale=1, **known)).info
    assert info.model_dump(include={*known, "stated"}) == known | {"stated": ("scale",)}


def test_pixel_sizes_are_dropped_once_another_program_has_cut_the_cube():
    labelled = Cube.from_array(CUBE, pixel_sizes=(1, 2, 2, 6), provenance=PLAIN).to_xarray()
    info = Cube.from_array(labelled.isel(x=slice(1, None))).info
    assert (info.pixel_sizes, info.provenance) == (None, PLAIN)
