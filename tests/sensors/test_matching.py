"""The rule that matches bands by what they measure."""

from dataclasses import replace

import numpy as np
import pytest

from spectralift import Cube, CubeInfo, InvalidInput, Reconstruction, reconstruct, simulate, train
from spectralift.cubes.bands import name_fields
from spectralift.cubes.labels import common_name
from spectralift.sensors.matching import BandLabels, bands_present, is_finer, is_spectrometer, match_bands
from spectralift.sensors.sensor import Sensor, sensor_response

GRID = np.arange(380.0, 2500, 5)


def sensor(name, bands=None):
    made = sensor_response(Sensor.parse({"name": name, "bands": bands}), GRID, np.ones(len(GRID), bool))
    return BandLabels(len(made.fwhm), made.wavelengths, made.fwhm, made.band_names, name)


def cube(names=None, wavelengths=None, count=None, **known):
    names = names and names.split(",")
    shape = (2, 2, count or len(names or wavelengths))
    return CubeInfo(shape=shape, dtype="float32", band_names=names, wavelengths=wavelengths, **known)


FOUR = sensor("sentinel-2a", ["B2", "B3", "B4", "B8"])
CENTRES = BandLabels(5, (475, 560, 668, 717, 842), (20,) * 5)


@pytest.mark.parametrize(
    ("key", "spellings"),
    [
        ("rededge", "Red Edge,red_edge,RedEdge,red-edge,RE,REG,DJI_0001_MS_RE,ortho_red edge,Red edge-717"),
        ("nir", "NIR,nir1,Near Infrared,near-IR,near_infrared,N,Band 5 (NIR)"),
        ("r", "Red,R,IMG_0001_RED,red_reflectance,Band 4 - Red"),
        ("swir1", "swir16,SWIR 1,SWIR_1,swir1.6"),
        ("coastal", "coastal,Coastal Blue,coastal_aerosol"),
        (None, "Band 1,layer,temperature,B8A,bored"),
    ],
)
def test_common_names_are_known_in_their_usual_spellings(key, spellings):
    assert {common_name(name) for name in spellings.split(",")} == {key}


@pytest.mark.parametrize(
    ("info", "wanted", "bands"),
    [
        (cube("blue,green,nir,red"), FOUR, (0, 1, 3, 2)),
        (cube("B04,B03,B02,B08"), FOUR, (2, 1, 0, 3)),
        (cube("blue,green,nir,nir08,red,rededge1"), FOUR, (0, 1, 4, 2)),
        (cube("Blue,Green,Red,NIR,Red edge"), CENTRES, (0, 1, 2, 4, 3)),
        (cube("blue,green,red"), sensor("srgb"), (2, 1, 0)),
        (cube(wavelengths=(460, 550, 640)), sensor("srgb"), (2, 1, 0)),
        (cube(wavelengths=(450, 550, 650)), sensor("nikon-d5100"), (2, 1, 0)),
        (cube(wavelengths=(842, 490, 560, 665)), BandLabels(2, names=("red", "NIR")), (3, 0)),
        (cube("SR_B2,SR_B3,SR_B4"), sensor("landsat-5", ["B4", "B2"]), (2, 0)),
        (cube("B2,B3,B4", sensor="landsat-9"), sensor("landsat-8", ["B4", "B2"]), (2, 0)),
    ],
)
def test_bands_are_matched_by_what_they_measure_and_that_is_said(info, wanted, bands):
    match = match_bands(info, wanted)
    assert match.bands == bands
    assert "in the order of the pair" in " ".join(match.decisions)


@pytest.mark.parametrize(
    ("info", "wanted"),
    [
        (cube(count=4), FOUR),
        (cube("Band 1,Band 2,Band 3,Band 4"), FOUR),
        (cube("IMG_0000_1,IMG_0000_2,IMG_0000_3,IMG_0000_5,IMG_0000_4"), CENTRES),
        (cube("b1,b2,b3"), sensor("srgb")),
        (cube("B2,B3,B4,B5,B8"), CENTRES),
        (cube("nir,red,green"), BandLabels(3)),
    ],
)
def test_position_decides_when_one_side_says_nothing(info, wanted):
    match = match_bands(info, wanted)
    assert match.bands == tuple(range(wanted.count))
    assert "by position" in match.decisions[0]


def test_numbered_bands_that_were_sorted_by_alphabet_are_put_back_in_order():
    names = sorted(f"Band {number}" for number in range(1, 13))
    bands = match_bands(cube(",".join(names)), BandLabels(12)).bands
    assert [names[band] for band in bands] == [f"Band {number}" for number in range(1, 13)]


@pytest.mark.parametrize(
    ("info", "wanted", "words"),
    [
        (cube("B1,B2,B3,B4,B5", sensor="sentinel-2a"), sensor("landsat-8", [1, 4]), "sentinel-2a.*landsat-8"),
        (cube("B2,B3,B4,B5,B8A"), sensor("landsat-8", [1, 4]), "sentinel-2.*landsat-8"),
        (cube("B2,B3,B4,B8A", sensor="sentinel-2a"), FOUR, "no band at 832"),
        (cube("SR_B2,SR_B3,SR_B4,SR_B5"), sensor("sentinel-2a", [1, 4]), "landsat.*sentinel-2a"),
        (cube("SR_B1,SR_B2,SR_B3,SR_B4,SR_B5,SR_B7"), sensor("landsat-8", [1, 4]), "landsat-tm.*landsat-8"),
        (cube("blue,green,red,swir1"), FOUR, "swir1.*B8"),
        (cube("alpha,beta,gamma"), sensor("srgb"), "alpha, beta, gamma.*R "),
        (cube("B2,B3,B4"), sensor("srgb"), "B2, B3, B4.*R "),
        (cube("B4,B3,B2,B5,B8"), CENTRES, "B4, B3.*475 nm"),
        (cube(wavelengths=(475, 560, 668, 735, 842)), CENTRES, "no band at 717"),
        (cube(wavelengths=(800, 640, 550)), sensor("srgb"), "no band at 4"),
    ],
)
def test_labels_that_conflict_or_cannot_be_matched_are_refused_with_both_lists(info, wanted, words):
    with pytest.raises(InvalidInput, match=words):
        match_bands(info, wanted)


@pytest.mark.parametrize(
    ("names", "wavelengths"),
    [
        ("650,550,450.5", (650, 550, 450.5)),
        ("Blue-444,Blue-475,Red edge-705", (444, 475, 705)),
        ("2019,2020,2021", None),
        ("DSC_1203,DSC_1250", None),
    ],
)
def test_names_may_state_wavelengths_without_a_unit(names, wavelengths):
    assert name_fields(names.split(",")).get("wavelengths") == wavelengths


def test_the_user_may_ask_for_position():
    assert match_bands(cube("alpha,beta,gamma"), sensor("srgb"), by="position").bands == (0, 1, 2)


def test_only_a_cube_of_whole_spectra_is_finer_than_a_sensor():
    spectra = cube(wavelengths=tuple(range(400, 1001, 10)))
    assert is_finer(spectra, FOUR)
    assert not is_finer(spectra, replace(CENTRES, wavelengths=(480, 560, 670, 720, 840), fwhm=(10,) * 5))
    assert not is_finer(cube(wavelengths=sensor("sentinel-2a").wavelengths), FOUR)


@pytest.mark.parametrize(
    ("wavelengths", "expected"),
    [
        (range(400, 1001, 40), True),
        ([*range(400, 1350, 10), *range(1460, 1800, 10)], True),
        (range(400, 1001, 50), False),
        ((444, 475, 531, 560, 650, 668, 705, 717, 740, 842), False),
        (sensor("planetscope-superdove").wavelengths, False),
    ],
)
def test_a_spectrometer_has_short_steps_nearly_everywhere(wavelengths, expected):
    assert is_spectrometer(cube(wavelengths=tuple(wavelengths))) is expected


def test_bands_that_were_adjusted_to_another_sensor_fit_both():
    names, landsat = "B1,B2,B3,B4,B8A,B11,B12", sensor("landsat-8", list(range(7)))
    adjusted = cube(names, landsat.wavelengths, fwhm=landsat.fwhm, sensor="sentinel-2a")
    for wanted in (landsat, sensor("landsat-9", list(range(7))), sensor("sentinel-2b", names.split(","))):
        assert match_bands(adjusted, wanted).bands == tuple(range(7))
    for wanted in (sensor("landsat-7"), FOUR):
        with pytest.raises(InvalidInput):
            match_bands(adjusted, wanted)


def test_a_product_tells_which_of_a_sensors_bands_it_has():
    wanted = BandLabels(4, (492, 560, 665, 865), names=("B2", "B3", "B4", "B8A"), sensor="sentinel-2a")
    assert bands_present(cube("B04,B8A,B02", sensor="sentinel-2b"), wanted) == (0, 2, 3)
    assert bands_present(cube(count=13), wanted) == bands_present(cube("B1,B2,B3,B4"), wanted) == ()


def test_bad_bands_are_no_data_but_keep_their_stored_values():
    flagged = Cube.from_array(np.ones((2, 2, 3)), bad_bands=[1])
    assert np.isnan(flagged.values(bands=[1, 2])[0, 0]).tolist() == [True, False]
    assert np.asarray(flagged).all()


@pytest.fixture(scope="module")
def camera():
    """Smooth spectra at any wavelengths, and a pair for a camera with three lopsided broad bands."""
    shares = np.random.default_rng(0).dirichlet(np.ones(4), (24, 24))

    def scene(wavelengths, **known):
        spectra = np.stack([0.3 + 0.25 * np.sin(wavelengths / k + k) for k in (25, 40, 60, 90)])
        return Cube.from_array((shares @ spectra).astype("f4"), wavelengths=wavelengths, **known)

    high = scene(np.arange(400.0, 701, 10))
    pair = train(high, sensor="nikon-d5100", atoms=8, network_steps=0, patches=20, iterations=2)
    return scene, pair, reconstruct(simulate(high, "nikon-d5100"), pair)


@pytest.mark.parametrize(("start", "stop", "step", "error"), [(400, 701, 10, 1e-5), (382, 900, 3, 2e-3)])
def test_whole_spectra_are_seen_through_the_pairs_response(camera, start, stop, step, error):
    scene, pair, expected = camera
    run = Reconstruction(scene(np.arange(start, stop, step, float)), pair)
    np.testing.assert_allclose(run.cube, expected, atol=error)
    assert "through the response" in run.report().decisions[0]


def test_bad_bands_take_no_part_in_what_the_pair_sees(camera):
    scene, pair, expected = camera
    spoilt = scene(np.arange(382.0, 900, 3), bad_bands=[60])
    spoilt.data[..., 60], spoilt.data[..., 70] = -9, np.nan
    np.testing.assert_allclose(reconstruct(spoilt, pair), expected, atol=2e-3)
    with pytest.raises(InvalidInput, match="do not cover B"):
        reconstruct(scene(np.arange(500.0, 900, 5)), pair)


def test_a_reconstruction_takes_position_only_when_asked(camera):
    scene, pair, expected = camera
    seen = np.asarray(simulate(scene(np.arange(400.0, 701, 10)), "nikon-d5100"))
    mislabelled = Cube.from_array(seen, band_names=["one", "two", "three"])
    with pytest.raises(InvalidInput, match="one, two, three"):
        reconstruct(mislabelled, pair)
    np.testing.assert_allclose(reconstruct(mislabelled, pair, match="position"), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("names", "right", "wrong"),
    [
        ("B2,B3,B4,B5,B6,B7", "landsat-9", "sentinel-2a"),
        ("B1,B2,B3,B4,B5,B7", "landsat-5", "landsat-8"),
        ("SR_B2,SR_B3,SR_B4,SR_B5,ST_B10,QA_PIXEL", "landsat-8", "sentinel-2a"),
        ("SR_B1,SR_B2,SR_B3,SR_B4,SR_B5,SR_B6,SR_B7,QA_PIXEL", "landsat-8", "landsat-7"),
        ("B01,B02,B03,B04,B05,B06,B07,B08,B09,B11,B12", "sentinel-2b", "landsat-8"),
        ("B2,B3,B4,B5,B6,B7,SCL", "sentinel-2a", "landsat-8"),
    ],
)
def test_a_stacks_numbers_are_not_taken_for_another_sensors(names, right, wrong):
    assert len(bands_present(cube(names), sensor(right))) >= 4
    assert bands_present(cube(names), sensor(wrong)) == ()
    with pytest.raises(InvalidInput, match=f"is from .* is for {wrong}"):
        match_bands(cube(names), sensor(wrong))


def test_a_pair_for_just_a_stacks_numbers_takes_it():
    names = "B2,B3,B4,B5,B6,B7"
    assert match_bands(cube(names), sensor("sentinel-2a", names.split(","))).bands == tuple(range(6))
