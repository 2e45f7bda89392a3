import numpy as np
import pytest
from skimage.transform import ProjectiveTransform, warp

import spectralift
from spectralift import Cube, InvalidInput, Reconstruction, reconstruct
from spectralift.calibration.camera import estimate_camera
from spectralift.cubes.views import cut
from spectralift.examples.scene import training_scene
from spectralift.sensors.charts import chart_spectra
from spectralift.sensors.curves import colour_science
from spectralift.sensors.sensor import Sensor, sensor_response

WAVELENGTHS = np.arange(400.0, 701, 10)
CHART = chart_spectra(WAVELENGTHS)[1]
CORNERS = np.array([[30, 20], [18, 150], [105, 160], [110, 28]])


def response(**sensor):
    return sensor_response(Sensor.parse(sensor), WAVELENGTHS, np.ones(31, bool)).matrix


def camera(light, name="nikon-d5100"):
    """The camera under a light, with no white balance."""
    power = colour_science().SDS_ILLUMINANTS[light]
    lit = response(name=name) * np.interp(WAVELENGTHS, power.wavelengths, power.values)[:, None]
    return lit / lit.sum(0).max()


def picture_of(chart):
    """The chart with black lines between its patches and a border, seen at a slant on a grey wall."""
    patches = np.pad(np.ones((16, 16)), 2)[..., None]
    flat = np.pad(np.kron(chart.reshape(4, 6, -1), patches), ((4, 4), (4, 4), (0, 0)))
    view = ProjectiveTransform.from_estimate(
        CORNERS[:, ::-1], np.array([[0, 0], [128, 0], [128, 88], [0, 88]])
    )
    return warp(flat, view, output_shape=(128, 180), cval=0.3).astype(np.float32)


def rmse(result, truth):
    return np.sqrt(np.mean((result - truth) ** 2))


@pytest.fixture(scope="module")
def truth():
    return np.asarray(training_scene(9, 64, 64))


@pytest.fixture(scope="module")
def scenes():
    return [training_scene(seed, 64, 64) for seed in range(4)]


@pytest.fixture(scope="module")
def pair(scenes):
    return spectralift.train(scenes, sensor="nikon-d5100", atoms=32, network_steps=0)


def test_a_white_reference_divides_each_band(pair, truth):
    shot, white = truth @ camera("A"), camera("A").sum(0)
    expected = reconstruct(shot / white, pair)
    assert np.allclose(reconstruct(shot, pair, calibration={"white": white}), expected, atol=1e-4)
    grey = {"white": list(0.18 * white), "reflectance": 0.18}
    assert np.allclose(reconstruct(shot, pair, calibration=grey), expected, atol=1e-4)


def test_a_photos_white_may_be_given_as_its_codes(pair):
    codes = np.random.default_rng(0).integers(0, 200, (16, 16, 3), np.uint8)
    codes[0, 0] = 240, 220, 200
    photo = Cube.from_array(codes, encoding="srgb", scale=1 / 255)
    by_codes, by_light = ({"white": values[0, 0]} for values in (codes, photo.values()))
    assert np.allclose(*(reconstruct(photo, pair, calibration=given) for given in (by_codes, by_light)))


def test_a_flat_field_takes_out_uneven_light_pixel_by_pixel(pair, truth):
    uneven = np.random.default_rng(0).uniform(0.3, 1, (*truth.shape[:2], 3))
    uneven[5, 7] = 1e-3
    shot, white = truth @ camera("A"), camera("A").sum(0)
    expected = reconstruct(shot / white, pair, "linear")
    expected[5, 7] = np.nan
    # The grey card's bands come in another order, by their names.
    card = Cube.from_array((0.18 * white * uneven)[..., ::-1], band_names=list("BGR"))
    photo = Cube.from_array(shot * uneven, band_names=list("RGB"))
    result = reconstruct(photo, pair, "linear", calibration={"white": card, "reflectance": 0.18})
    np.testing.assert_allclose(result, expected, atol=1e-4)


def test_a_chart_under_uneven_light_is_read_through_the_flat_field(pair):
    picture, uneven = (
        picture_of(CHART @ camera("A")),
        np.linspace(0.3, 1, 180)[:, None] * np.ones((128, 1, 3)),
    )
    work = Reconstruction(picture * uneven, pair, calibration={"corners": CORNERS}, flat_field=uneven)
    assert work.report().calibration.residual < 1e-3


def test_one_frames_calibration_serves_the_next_as_it_is_or_as_json(pair, truth):
    found = Reconstruction(picture_of(CHART @ camera("A")), pair, calibration={"corners": CORNERS}).report()
    expected = reconstruct(truth @ camera("A"), pair, calibration={"chart": CHART @ camera("A")})
    for saved in (found.calibration, found.calibration.model_dump_json()):
        np.testing.assert_allclose(
            reconstruct(truth @ camera("A"), pair, calibration=saved), expected, atol=1e-3
        )


def test_the_chart_gives_another_cameras_response_better_than_a_mix_of_the_pairs_does():
    own, other = (
        response(name="nikon-d5100"),
        np.exp(-0.5 * ((WAVELENGTHS[:, None] - [610, 530, 455]) / 30) ** 2),
    )
    found = estimate_camera(CHART @ other, [CHART], own, WAVELENGTHS, any_light=True).response
    assert rmse(found, other) < 0.3 * rmse(own @ np.linalg.lstsq(CHART @ own, CHART @ other)[0], other)


@pytest.mark.parametrize("light", ["A", "FL11", "LED-B3"])
def test_a_chart_names_the_light_and_does_better_than_white(pair, truth, light):
    shot = truth @ camera(light)
    work = Reconstruction(shot, pair, calibration={"chart": CHART @ camera(light)})
    by_white = reconstruct(shot, pair, calibration={"white": camera(light).sum(0)})
    assert rmse(np.asarray(work.cube), truth) < rmse(by_white, truth)
    assert (work.report().calibration.illuminant, round(work.report().calibration.residual, 3)) == (light, 0)


def test_with_a_chart_a_camera_of_unknown_response_borrows_the_pair(pair, truth):
    other = camera("D65", "cie-1931") * [900, 2000, 400]
    result = reconstruct(truth @ other + 64, pair, calibration={"chart": CHART @ other + 64})
    assert rmse(result, truth) < 1.3 * rmse(reconstruct(truth @ response(name="nikon-d5100"), pair), truth)


@pytest.mark.parametrize("gamma", [1 / 2.2, 2.2])
def test_a_chart_finds_a_gamma_that_the_file_does_not_state(pair, truth, gamma):
    shot, chart = truth @ camera("D65"), CHART @ camera("D65")
    expected = reconstruct(shot, pair, calibration={"chart": chart})
    assert rmse(reconstruct(shot**gamma, pair, calibration={"chart": chart**gamma}), expected) < 5e-3


@pytest.mark.parametrize("turns", range(4))
def test_a_chart_is_found_by_its_corners_whichever_way_up_it_is(pair, turns):
    picture, (rows, columns) = picture_of(CHART @ camera("A")), CORNERS.T
    for _ in range(turns):
        picture, rows, columns = np.rot90(picture), picture.shape[1] - 1 - columns, rows
    corners = np.column_stack([rows, columns])[[2, 0, 1, 3]]
    found = Reconstruction(picture, pair, calibration={"corners": corners}).report().calibration
    assert np.allclose(found.chart, CHART @ camera("A"), atol=1e-4)


def test_a_chart_upside_down_with_a_clipped_white_gives_the_same_result(pair, truth):
    shot, chart = truth @ camera("D65"), CHART @ camera("D65")
    work = Reconstruction(shot, pair, calibration={"chart": np.minimum(chart, 0.62)[::-1]})
    assert rmse(np.asarray(work.cube), reconstruct(shot, pair, calibration={"chart": chart})) < 3e-3
    assert "The chart was upside down." in work.report().decisions
    assert any(decision.endswith("left out: 19.") for decision in work.report().decisions)


@pytest.mark.parametrize(
    ("calibration", "cause"),
    [
        ({"white": [1, 1]}, "2 values, but the cube has 3 bands"),
        ({"white": [1, 0, 1]}, "above zero"),
        ({"white": [0.004, 0.002, 0.001]}, "too dark to be white"),
        ({"white": np.zeros((64, 64, 3))}, "black"),
        ({"white": np.random.default_rng(0).random((64, 64, 3)) / 1000}, "too dark to be white"),
        ({"white": np.ones((64, 64, 2))}, "2 bands"),
        ({}, "one of"),
        ({"white": [1, 1, 1], "corners": [[0, 0]] * 4}, "one of"),
        ({"chart": np.random.default_rng(0).random((24, 3))}, "do not look like a ColorChecker"),
        ({"corners": [[0, 0], [0, 99], [20, 99], [20, 0]]}, "inside the 64×64"),
        ({"corners": [[0, 0], [0, 10], [0, 20], [0, 30]]}, "enclose"),
    ],
)
def test_a_calibration_that_cannot_be_right_is_refused(pair, truth, calibration, cause):
    with pytest.raises(InvalidInput, match=cause):
        reconstruct(truth @ camera("A"), pair, calibration=calibration)


def test_the_charts_in_two_real_photos_come_out_alike(real_data, scenes):
    pair = spectralift.train(scenes, sensor="srgb", atoms=32, network_steps=0)
    found = []
    for name, corners in (
        ("source1_img.png", [[153, 155], [153, 247], [286, 246], [284, 154]]),
        ("target_img.png", [[156, 156], [157, 250], [290, 247], [288, 154]]),
    ):
        photo = cut(spectralift.read(real_data / "photos" / name), (140, 140, 170, 130))
        corners = np.subtract(corners, 140)
        result = reconstruct(photo, pair, calibration={"corners": corners})
        found.append(spectralift.read_chart(result, corners))
    assert rmse(*found) < 0.02
    assert min(rmse(found[0][::way], CHART) for way in (1, -1)) < 0.06


def test_an_illuminant_is_a_name_a_temperature_or_a_table():
    tungsten = colour_science().SDS_ILLUMINANTS["A"]
    rows = np.column_stack([tungsten.wavelengths, tungsten.values]).tolist()
    text = "nm,power\n" + "".join(f"{nm},{power}\n" for nm, power in rows)
    expected = camera("A") / camera("A").sum(0)
    for light in ("A", 2856, "2856 K", rows, text):
        assert np.allclose(response(name="nikon-d5100", illuminant=light), expected, atol=4e-3)
    assert np.allclose(response(name="srgb", illuminant="d65"), response(name="srgb"), atol=1e-4)
    for light, cause in (("neon", "no illuminant"), (50, "from 1,000"), ([[400, 1], [500, 1]], "covers")):
        with pytest.raises(InvalidInput, match=cause):
            response(name="nikon-d5100", illuminant=light)
