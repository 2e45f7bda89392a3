import contextlib

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spectralift import Cube, InvalidInput, simulate
from spectralift.sensors.sensor import Sensor, built_in_sensors, sensor_response

VISIBLE = np.arange(400.0, 701, 10)


def respond(wavelengths=VISIBLE, usable=None, **sensor):
    usable = np.ones(len(wavelengths), bool) if usable is None else usable
    return sensor_response(Sensor.parse(sensor), wavelengths, usable)


def table(wavelengths, responses):
    return "\n".join(",".join(map(str, row)) for row in np.column_stack([wavelengths, responses]))


def spectrum(wavelengths):
    return 2 + np.sin(wavelengths / 60)


@pytest.mark.parametrize("wavelengths", [VISIBLE, VISIBLE[::-1], np.array([400, 405, 430, 420, 600.0])])
def test_a_table_on_the_cubes_own_grid_is_used_as_it_stands(wavelengths):
    responses = np.random.default_rng(0).random((len(wavelengths), 3))
    matrix = respond(wavelengths, csv=table(wavelengths, responses)).matrix
    np.testing.assert_allclose(matrix, responses / responses.sum(axis=0), rtol=1e-6)


@pytest.mark.parametrize(
    "wavelengths",
    [
        np.arange(400.0, 1000, 5),
        np.arange(1000.0, 400, -5),
        np.r_[np.arange(400.0, 720, 6), np.arange(680.5, 1000, 6)],
        np.r_[np.arange(400.0, 720, 5), np.arange(680.0, 1000, 5)],
        np.r_[np.arange(400.0, 700, 1), np.arange(700.0, 1000, 8)],
    ],
    ids=["rising", "falling", "overlapping", "repeated", "two rates"],
)
@pytest.mark.parametrize("step", [1, 25])
def test_a_band_sees_the_integral_of_its_response_on_any_sampling(wavelengths, step):
    rows, fine = np.arange(600.0, 801, step), np.linspace(600, 800, 20_001)
    response = np.interp(rows, [600, 675, 800], [0, 1, 0])
    truth = np.average(spectrum(fine), weights=np.interp(fine, rows, response))
    assert spectrum(wavelengths) @ respond(wavelengths, csv=table(rows, response)).matrix == pytest.approx(
        truth, 2e-3
    )


def test_a_band_narrower_than_the_sampling_interpolates():
    matrix = respond(centres=[553], fwhm=0.5).matrix[:, 0]
    assert dict(zip(VISIBLE[matrix > 0], matrix[matrix > 0], strict=True)) == pytest.approx(
        {550: 0.7, 560: 0.3}
    )


def test_a_gaussian_has_its_stated_width_in_either_unit():
    response = respond(centres=[0.55], fwhm=[0.04])
    assert response.matrix[13, 0] / response.matrix[15, 0] == pytest.approx(0.5, abs=0.02)
    assert (response.wavelengths, response.fwhm) == ((550,), pytest.approx((40,), abs=0.1))


def test_bands_out_of_range_or_in_a_gap_are_dropped_and_named():
    usable = (VISIBLE < 520) | (VISIBLE > 580)
    response = respond(usable=usable, centres=[450, 550, 650, 900], fwhm=20)
    assert response.wavelengths == (450, 650)
    assert [(index, "0%" in reason) for index, _, reason in response.dropped] == [(1, True), (3, True)]
    assert not response.matrix[~usable].any()
    np.testing.assert_allclose(response.matrix.sum(axis=0), 1, rtol=1e-6)


def test_sentinel_2_on_enmap_loses_only_its_cirrus_band(real_data):
    with h5py.File(real_data / "remote" / "enmap_potsdam.h5") as file:
        wavelengths = file["wavelengths"][:]
    built_in = respond(wavelengths, name="Sentinel-2A")
    assert [band[:2] for band in built_in.dropped] == [(10, "B10")]
    np.testing.assert_allclose(wavelengths @ built_in.matrix, built_in.wavelengths, atol=0.5)
    from_table = respond(wavelengths, csv=(real_data / "responses" / "sentinel2a_msi.csv").read_text())
    np.testing.assert_allclose(from_table.matrix, built_in.matrix, atol=1e-3)


def test_built_in_sensors_have_their_published_centres():
    centres = {s.name: dict(zip(s.band_names, s.wavelengths, strict=True)) for s in built_in_sensors()}
    assert (centres["sentinel-2a"]["B12"], centres["sentinel-2b"]["B12"]) == pytest.approx(
        (2202.4, 2185.7), abs=0.1
    )
    assert [centres[f"landsat-{n}"]["B5"] for n in (8, 9)] == pytest.approx([865, 865], abs=1)
    assert list(centres["nikon-d5100"]) == ["R", "G", "B"]


@pytest.mark.filterwarnings("ignore::colour.utilities.ColourRuntimeWarning")
def test_srgb_gives_a_colour_charts_known_colours():
    import colour

    patches = colour.SDS_COLOURCHECKERS["BabelColor Average"].values()
    daylight = colour.SDS_ILLUMINANTS["D65"]
    matrix = respond(next(iter(patches)).wavelengths, name="srgb").matrix
    for patch in patches:
        truth = colour.XYZ_to_sRGB(
            colour.sd_to_XYZ(patch, illuminant=daylight) / 100, apply_cctf_encoding=False
        )
        np.testing.assert_allclose(patch.values @ matrix, truth, atol=0.006)


@pytest.mark.filterwarnings("ignore::colour.utilities.ColourRuntimeWarning")
@pytest.mark.parametrize("light", ["A", "D65", "FL11", "LED-B3", "E"])
@pytest.mark.parametrize(("first", "last", "step", "error"), [(380, 780, 5, 0.0003), (400, 700, 10, 0.002)])
def test_cie_1931_gives_the_xyz_of_colour_science_under_any_light(light, first, last, step, error):
    import colour

    grid, fine = np.arange(first, last + 1.0, step), colour.SpectralShape(380, 780, 1)
    lamp = colour.SDS_ILLUMINANTS[light]
    lamp = colour.SpectralDistribution(np.interp(fine.wavelengths, lamp.wavelengths, lamp.values), fine)
    patches = [
        patch.copy().align(fine) for patch in colour.SDS_COLOURCHECKERS["ColorChecker N Ohta"].values()
    ]
    observer = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"].copy().trim(fine)
    truth = [colour.sd_to_XYZ(patch, observer, lamp, method="Integration") / 100 for patch in patches]
    spectra = Cube.from_array([patch[grid] for patch in patches], "table", wavelengths=grid)
    np.testing.assert_allclose(
        simulate(spectra, {"name": "cie-1931", "illuminant": light}), truth, atol=error
    )


def test_one_band_of_a_colorimeter_keeps_its_scale():
    assert respond(name="cie-1931", illuminant="A", bands=["Z"]).matrix.sum() == pytest.approx(
        0.3558, abs=2e-4
    )


@pytest.mark.parametrize(
    "text",
    [
        "400 100\n550 400\n700 900\n",
        "x;y\n0,7;900\n0,55;400\n0,4;100\n",
        "name,400,550,700\nlamp,1,4,9\n",
        "SPECT\nBEGIN_DATA_FORMAT\nSPEC_400 SPEC_550 SPEC_700\nEND_DATA_FORMAT\n"
        "BEGIN_DATA\n1 4 9\nEND_DATA\n",
    ],
)
def test_a_light_is_any_table_of_one_spectrum(text):
    bands = {"centres": [500, 600], "fwhm": 40}
    response = respond(**bands, illuminant=text, illuminant_name="lamp.sp")
    expected = respond(**bands, illuminant=[(400, 1), (550, 4), (700, 9)])
    np.testing.assert_allclose(response.matrix, expected.matrix, atol=1e-7)
    assert (response.light, expected.light) == ("lamp.sp", "a table")


def test_worldview_2_has_the_widths_of_its_measured_curves(real_data):
    grid = np.arange(380.0, 1100, 5)
    measured = respond(grid, csv=(real_data / "responses" / "worldview2.csv").read_text())
    np.testing.assert_allclose(respond(grid, name="worldview-2").fwhm, measured.fwhm, atol=0.3)


def test_a_band_list_may_have_thousands_separators():
    response = respond(np.arange(400.0, 2500, 10), csv='centre,fwhm\n842,57\n"1,610",90\n"2,190",180\n')
    assert response.wavelengths == (842, 1610, 2190)


def test_band_indices_need_no_wavelengths_and_drop_empty_bands():
    response = sensor_response(Sensor(bands=(3, 1, 0)), None, [True, False, True, True])
    assert response.matrix.T.tolist() == [[0, 0, 0, 1], [1, 0, 0, 0]]
    assert [band[0] for band in response.dropped] == [1]
    with pytest.raises(InvalidInput, match="wavelengths"):
        sensor_response(Sensor(name="srgb"), None, [True])


def test_some_of_a_sensors_bands_can_be_chosen():
    assert respond(name="sentinel-2b", bands=["B04", "B02"]).band_names == ("B4", "B2")


CLEAN = "nm,R,G\n400,0,0.5\n500,0.25,1\n600,1,0.125\n700,0.5,0\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", "   "),
        CLEAN.replace("0.5", '"0,5"'),
        CLEAN.replace("\n", ",,\r\n"),
        CLEAN.replace(",0,", ",,").replace(",0\n", ",\n"),
        CLEAN.replace("0.125", "1.25E-01").replace("0.25", "25%"),
        "\ufeffMy camera, measured in 2024\n\n" + CLEAN + "\nSource: the maker",
        "sep=;\n# a comment\n" + CLEAN.replace(",", ";"),
        "nm,R,G\n700,0.5,0\n600,1,0.125\n500,0.25,1\n400,0,0.5",
        "µm,R,G\n0.4,0,0.5\n0.5,0.25,1\n0.6,1,0.125\n0.7,0.5,0",
        ",wavelength,R,G\n0,400,0,0.5\n1,500,0.25,1\n2,600,1,0.125\n3,700,0.5,0",
        "R,wavelength,G,remark\n0,400,0.5,dim\n0.25,500,1,\n1,600,0.125,ok\n0.5,700,0,ok",
        CLEAN.replace("nm,R,G", "Wavelength,R,G\nnm,a.u.,a.u."),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_sensor(text):
    response = respond(csv=text)
    assert response.band_names == ("R", "G")
    assert np.array_equal(response.matrix, respond(csv=CLEAN).matrix)


@pytest.mark.parametrize(
    ("sensor", "words"),
    [
        ({"csv": CLEAN.replace("0.25", "O.25")}, "'O.25' on line 3"),
        ({"csv": CLEAN.replace("400", "4OO")}, "'4OO' on line 2"),
        ({"csv": CLEAN.replace("700", "7OO")}, "'7OO' on line 5"),
        ({"csv": CLEAN.replace("0.25", "0,25")}, "line 3"),
        ({"csv": CLEAN.replace("700", "0.7")}, "thousands"),
        ({"csv": "nm,400,500,600\nR,0,1,0\nG,1,0,0"}, "a wavelength and then"),
        ({"csv": "nm,R,G\n400,0,1\n500,0,1"}, "'R'"),
        ({"csv": "nm,R,G\n400,1,\n500,1,"}, "'G'"),
        ({"csv": CLEAN + "400,1,0\n500,1,0\n600,0,1\n"}, "repeats its wavelengths"),
        ({"csv": CLEAN, "csv_name": "a\0.csv"}, "csv_name"),
        ({"csv": ""}, "two rows"),
        ({"name": "sentinel-3"}, "sentinel-2a"),
        ({"bands": [31]}, "0 to 30"),
        ({"bands": [1, 1]}, "twice"),
        ({"centres": [500]}, "together"),
        ({"centres": [500, 600, 700], "fwhm": [10, 10]}, "3 centres"),
        ({"centres": [0.5], "fwhm": [20]}, "both in nm"),
        ({"centres": [1500], "fwhm": [20]}, "none of the sensor's bands"),
        ({"name": "srgb", "csv": CLEAN}, "one of"),
    ],
)
def test_a_wrong_sensor_is_refused_with_the_cause(sensor, words):
    with pytest.raises(InvalidInput, match=words):
        respond(**sensor)


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.integers(0, len(CLEAN)), st.text('0195.,;-e"\n\t\0% x', max_size=4)), max_size=4)
)
def test_a_fuzzed_table_gives_a_sound_sensor_or_is_refused(edits):
    text = CLEAN
    for place, inserted in edits:
        text = text[:place] + inserted + text[place + 1 :]
    with contextlib.suppress(InvalidInput):
        response = respond(csv=text)
        np.testing.assert_allclose(response.matrix.sum(axis=0), 1, rtol=1e-3)
        assert min(response.wavelengths) > 0


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("wavelength,fwhm\n475,32\n668,14\n560,27\n", None),
        ("FWHM (µm);Centre wavelength (µm)\n0,032;0,475\n0,014;0,668\n0,027;0,56\n", None),
        ("band,center,bandwidth\nblue,475,32\nred,668,14\ngreen,560,27\n", ("blue", "red", "green")),
        ("band,centre,fwhm\n,nm,nm\nb,475,32\nr,668,14\ng,560,27\n", ("b", "r", "g")),
        ("Centre;FWHM\n[nm];[nm]\n475;32\n668;14\n560;27\n", None),
        ("Band,min (nm),max (nm)\n1,459,491\n3,661,675\n2,546.5,573.5\n", ("B1", "B3", "B2")),
    ],
)
def test_a_list_of_centres_and_widths_gives_a_band_a_row(text, names):
    response = respond(csv=text)
    assert response.band_names == names
    np.testing.assert_allclose(response.matrix, respond(centres=[475, 668, 560], fwhm=[32, 14, 27]).matrix)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("wavelength,R,wavelength,G\n580,0,500,0\n600,1,530,1\n620,1,560,0\n640,0\n", ("R", "G")),
        ("R,,G,\nnm,rsr,nm,rsr\n580,0,500,0\n600,1,530,1\n620,1,560,0\n640,0,,\n", ("R", "G")),
        ("580,0,500,0\n600,1,530,1\n620,1,560,0\n640,0,,\n", None),
        ("band,wl,rsr\nR,580,0\nR,600,1\nR,620,1\nR,640,0\nG,500,0\nG,530,1\nG,560,0\n", ("R", "G")),
        ("wl,rsr\n580,0\n600,1\n620,1\n640,0\n500,0\n530,1\n560,0\n", None),
        ("# Band 4\n580 0\n600 1\n620 1\n640 0\n# Band 3\n500 0\n530 1\n560 0\n", ("B4", "B3")),
        (";; BAND 4\n580 0\n600 1\n620 1\n640 0\n;; BAND 3\n500 0\n530 1\n560 0\n", ("B4", "B3")),
        ("Red,\nnm,rsr\n580,0\n600,1\n620,1\n640,0\nGreen,\nnm,rsr\n500,0\n530,1\n560,0\n", ("Red", "Green")),
        ("wavelength,R\n580,0\n600,1\n620,1\n640,0\nwavelength,G\n500,0\n530,1\n560,0\n", ("R", "G")),
        ("band,wl,rsr\nR,580,0\n,600,1\n,620,1\n,640,0\nG,500,0\n,530,1\n,560,0\n", ("R", "G")),
        ("wl,band,rsr\n580,1,0\n600,1,1\n620,1,1\n640,1,0\n500,2,0\n530,2,1\n560,2,0\n", ("B1", "B2")),
    ],
)
def test_each_band_may_have_wavelengths_of_its_own(text, names):
    response = respond(csv=text)
    assert response.band_names == names
    assert VISIBLE @ response.matrix == pytest.approx([610, 530], abs=0.01)


@pytest.mark.parametrize(
    "text",
    [
        "475,32\n560,27\n668,14\n",
        "nm,size\n475,32\n560,27\n668,14\n",
        "400,401,0\n500,501,1\n600,601,0\n",
        "a,b,fwhm\n475,480,32\n560,565,27\n",
    ],
)
def test_an_ambiguous_layout_is_refused_with_the_titles_to_use(text):
    with pytest.raises(InvalidInput, match="Title its columns"):
        respond(csv=text)


@pytest.mark.parametrize(
    ("name", "band", "centre", "fwhm"),
    [
        ("Sentinel-2C", "B5", 707.1, 14),
        ("landsat-4", "B4", 840, 128),
        ("landsat-5", "B4", 839, 128),
        ("landsat-7", "B7", 2207, 281),
        ("superdove", "green_i", 531, 36),
        ("worldview-2", "yellow", 608, 40),
        ("worldview-3", "nir1", 824, 125),
        ("MicaSense RedEdge", "nir", 840, 40),
        ("altum", "nir", 842, 57),
        ("DJI Mavic 3M", "rededge", 730, 32),
        ("parrot_sequoia", "rededge", 735, 10),
    ],
)
def test_further_built_in_sensors_have_their_published_bands(name, band, centre, fwhm):
    response = respond(np.arange(380.0, 2500, 5), name=name, bands=[band])
    assert (*response.wavelengths, *response.fwhm) == pytest.approx((centre, fwhm), abs=2)


def test_a_name_alone_is_a_sensor():
    assert Sensor.parse("srgb") == Sensor(name="srgb")
