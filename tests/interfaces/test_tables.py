"""Tables of spectra and labelled arrays, from the user's file to the result, through each interface."""

import json
import zipfile

import numpy as np
import pytest
import xarray as xr

from spectralift import Cube, InvalidInput, Pair, read, reconstruct, write
from spectralift.client import ServiceError
from spectralift.formats.registry import FORMATS

NAMES = ("leaf", "soil", "roof", "water", "sand")


@pytest.fixture
def expected(here):
    """The result for `plots.csv`, which holds a few pixels of the example scene."""
    scene = read("scene.tif")
    table = Cube.from_array(
        scene.values()[3, :50:10], "table", wavelengths=scene.info.wavelengths, sample_names=NAMES
    )
    write(table, "plots.csv")
    result = reconstruct(table, Pair.load("my-camera.npz"))
    assert result.shape == (5, read("truth.tif").shape[2])
    return result


def test_the_command_line_gives_a_table_for_a_table(run, expected):
    run("reconstruct plots.csv -d my-camera.npz -o result.csv")
    np.testing.assert_allclose(read("result.csv"), expected, atol=1e-5)
    assert read("result.csv").info.sample_names == NAMES


def test_wavelengths_may_be_a_text_file_on_the_command_line(run):
    np.savetxt("rows.txt", np.ones((4, 3)))
    np.savetxt("centres.txt", [450, 550, 650])
    assert json.loads(run("info rows.txt --wavelengths centres.txt --json").out)["wavelengths"] == [
        450,
        550,
        650,
    ]


def test_a_table_keeps_its_shape_and_names_through_the_service(client, expected):
    np.testing.assert_allclose(client.reconstruct("plots.csv", "my-camera"), expected, atol=1e-4)
    stored = client.upload(read("plots.csv"), filename="Plots 2.csv")
    for name in ("out.csv", "out.sli", "out.nc", "out.zip"):
        table = read(client.download(stored, name))
        np.testing.assert_allclose(table, read("plots.csv"), rtol=1e-6)
        assert table.info.sample_names == NAMES
    assert zipfile.ZipFile("out.zip").namelist() == ["Plots_2.hdr", "Plots_2.sli"]


def test_a_labelled_array_keeps_its_place_in_each_download(client):
    scene = read("scene.tif")
    stored = client.upload(scene.to_xarray().transpose("x", "y", ...))
    for name in FORMATS.keys() - {"npy", "csv", "sli"}:
        cube = read(client.download(stored, f"as-{name}", format=name))
        np.testing.assert_array_equal(cube.values(), scene.values())
        assert (cube.info.crs, cube.info.transform) == (scene.info.crs, scene.info.transform)
    with xr.open_dataarray("as-nc", engine="netcdf4", decode_coords="all") as labelled:
        assert tuple(labelled.wavelength.values) == scene.info.wavelengths


def test_a_question_about_an_upload_comes_with_its_choices(client):
    np.savez("two.npz", first=np.ones((2, 3, 4)), second=np.ones((2, 3, 4)))
    with pytest.raises((InvalidInput, ServiceError)) as caught:
        client.upload("two.npz")
    assert (caught.value.field, caught.value.choices) == ("variable", ("first", "second"))
