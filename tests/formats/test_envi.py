import numpy as np
import pytest
import spectral

from spectralift import Cube, read, write
from tests.formats.samples import CUBE, HEADER, envi_pair, refusal, stored, zipped


@pytest.mark.parametrize(("interleave", "axes"), [("BSQ", (2, 0, 1)), ("bil", (0, 2, 1)), ("Bip", (0, 1, 2))])
@pytest.mark.parametrize(("order", "dtype"), [(0, "<u2"), (1, ">u2")])
def test_every_layout_gives_the_same_cube(tmp_path, interleave, axes, order, dtype):
    header = HEADER.replace("bip", interleave) + f"byte order = {order}\nheader offset = 5\n"
    values = stored(envi_pair(tmp_path, header, b"notes" + CUBE.transpose(axes).astype(dtype).tobytes()))
    assert values.dtype == np.uint16
    assert np.array_equal(values, CUBE)


FULL = HEADER + "wavelength = {400, 500,\n 600, 700}\n"


@pytest.mark.parametrize(
    "header",
    [
        FULL.upper(),
        FULL.replace("\n", "\r\n"),
        FULL.replace("\n", "\r"),
        FULL.replace("\n", " \n\n"),
        FULL.replace(" = ", "\t="),
        "\ufeff" + FULL,
        FULL.replace("\n", "\n; bands = 9\n"),
        FULL.replace("lines = 2", "lines = 2 ; rows"),
        FULL.replace("700}", "700,\n}").replace("= {", "=\n{"),
        FULL + "description = {made with\nbands = 9}",
        FULL + "description = {made with {braces}\nbands = 9}",
        FULL.replace("ENVI\n", "ENVI\ndescription = {in µm}\n").encode("latin-1"),
        HEADER + "wavelength = {0.4, 0.5, 0.6, 0.7}",
        HEADER + "wavelength = {0.4, 0.5, 0.6, 0.7}\nwavelength units = Micrometers",
        HEADER + "wavelength = {25000, 20000, 16666.66666667, 14285.71428571}\nwavelength units = Wavenumber",
        HEADER + "band names = {400 Nanometers, 500 Nanometers, 600 Nanometers, 700 Nanometers}",
    ],
)
def test_a_header_as_people_save_it_gives_the_same_cube(tmp_path, header):
    cube = read(envi_pair(tmp_path, header))
    assert np.array_equal(cube, CUBE)
    assert cube.info.wavelengths == (400, 500, 600, 700)


@pytest.mark.parametrize("data", [CUBE.tobytes()[:-2], CUBE.astype(np.float32).tobytes()])
def test_a_wrong_size_is_refused_with_both_sizes(tmp_path, data):
    detail = refusal(envi_pair(tmp_path, data=data)).detail
    assert "48 bytes" in detail
    assert f"{len(data)} bytes" in detail


@pytest.mark.parametrize(
    ("header", "field"),
    [
        (HEADER.replace("bip", "bpi"), "interleave"),
        (HEADER.replace("interleave = bip", ""), "interleave"),
        (HEADER.replace("= 12", "= 6"), "data type"),
        (HEADER.replace("= 3", "= -3"), "samples"),
        (HEADER + "lines = 3", "lines"),
        (HEADER + "wavelength = {400, 500, 600}", "wavelength"),
        (HEADER + "wavelength = {400,5, 500,5, 600,5, 700,5}", "wavelength"),
        (HEADER + "wavelength = {400, 500, 600, 700", "wavelength"),
        (HEADER + "data ignore value = none", "data ignore value"),
    ],
)
def test_a_wrong_field_is_named(tmp_path, header, field):
    assert f"`{field}`" in refusal(envi_pair(tmp_path, header)).detail


def test_bands_keep_their_wavelengths_in_any_order(tmp_path):
    info = read(
        envi_pair(tmp_path, HEADER + "wavelength = {0.99, 0.9, 0.95, 0.41}\nfwhm = {.01,.01,.01,.02}")
    ).info
    assert (info.wavelengths, info.fwhm) == ((990, 900, 950, 410), (10, 10, 10, 20))


def test_the_users_wavelengths_replace_wrong_ones(tmp_path):
    path = envi_pair(tmp_path, HEADER + "wavelength = {400, 500, 600}")
    assert read(path, wavelengths="0.4,0.5,0.6,0.7").info.wavelengths == (400, 500, 600, 700)


@pytest.mark.parametrize(
    "scale",
    [
        "reflectance scale factor = 100",
        "data gain values = {.01,.01,.01,.01}\nreflectance scale factor = 100",
    ],
)
def test_scale_is_applied_once_and_no_data_is_masked(tmp_path, scale):
    cube = read(envi_pair(tmp_path, f"{HEADER}{scale}\ndata ignore value = 7"))
    assert np.array_equal(cube, CUBE)
    assert cube.info.scale == 0.01
    np.testing.assert_allclose(cube.values(), np.where(CUBE == 7, np.nan, CUBE / 100), rtol=1e-6)


def test_the_pair_is_found_from_either_file_or_in_a_zip(tmp_path):
    data, header = envi_pair(tmp_path), tmp_path / "cube.hdr"
    archive = zipped(
        tmp_path / "a.zip", {"x/Scene.DAT": data, "x/Scene.DAT.HDR": header, "x/notes.txt": b"hi"}
    )
    for path in (data, header, archive):
        assert np.array_equal(stored(path), CUBE)


def test_nothing_beside_an_upload_is_opened(tmp_path):
    data, header = envi_pair(tmp_path), tmp_path / "cube.hdr"
    assert ".hdr" in refusal(data, filename="cube.img").detail
    assert "header alone" in refusal(header, filename="cube.hdr").detail
    assert np.array_equal(stored(data, filename="cube.img", header=header), CUBE)


def test_a_scaled_cube_has_its_scale_in_spectral_python_too(tmp_path):
    write(Cube.from_array(CUBE, scale=1e-4), tmp_path / "a.img")
    np.testing.assert_allclose(
        np.asarray(spectral.open_image(tmp_path / "a.hdr").load()), CUBE * 1e-4, rtol=1e-6
    )
    assert read(tmp_path / "a.img").info.scale == 1e-4


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_header_that_windows_saved_keeps_its_names(tmp_path, encoding):
    text = (HEADER + "band names = {Blau, Grün, Rot, NIR}\n").replace("\n", "\r\n")
    envi_pair(tmp_path, text.encode(encoding))
    assert read(tmp_path / "cube.hdr").info.band_names == ("Blau", "Grün", "Rot", "NIR")
