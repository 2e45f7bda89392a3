"""Pairs from the prior alone, and the prior beside a user's examples."""

import io
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.special import softmax
from scipy.stats import multivariate_t

import spectralift
from spectralift import Cube, InvalidInput, Pair, Reconstruction, reconstruct
from spectralift.prior import pairs
from spectralift.prior.config import PriorConfig
from spectralift.prior.libraries import WAVELENGTHS
from spectralift.prior.pairs import built_in_pair, prior_bands, prior_pair
from spectralift.prior.physics import cloud, snow, water
from spectralift.sensors.sensor import Sensor, built_in_sensors
from tests.prior.scenes import SENTINEL, land_scene, rmse, seen

QUICK = {"atoms": 16, "iterations": 2, "patches": 20}
FIELDS, TOWN = land_scene(("vegetation",) * 4), land_scene(("built", "bare"), seed=1)


@cache
def trained(sensor=SENTINEL, scale=1, steps=0):
    scene = Cube.from_array(FIELDS.values() * np.float32(scale), wavelengths=WAVELENGTHS)
    return spectralift.train(scene, sensor=sensor, network_steps=steps, **QUICK)


def test_the_kernel_gives_the_mean_of_the_local_maps_under_student_densities():
    pair, low = trained(), np.vstack([seen(TOWN, errors=0)[:3], seen(FIELDS)[:3]])
    mixture, pixels = pair.mixture, low.reshape(-1, 12).astype(np.float64)
    parts = zip(mixture.low_means, mixture.covariances.astype(np.float64), strict=True)
    densities, results = [], []
    for (mean, covariance), cross, centre in zip(parts, mixture.cross, mixture.high_means, strict=True):
        densities.append(multivariate_t(mean, covariance, df=4).logpdf(pixels))
        results.append(centre + (pixels - mean) @ np.linalg.solve(covariance, cross))
    weights = np.maximum(softmax(np.log(mixture.weights)[:, None] + densities, 0) - 0.01, 0)
    expected = np.einsum("kp,kpr->pr", weights / weights.sum(0), results) @ mixture.basis
    np.testing.assert_allclose(reconstruct(low, pair, noise=0).reshape(-1, 180), expected.clip(0), atol=2e-4)


def test_with_no_cubes_the_prior_beats_interpolation_and_knows_its_error():
    scene, pair = land_scene(), built_in_pair(SENTINEL)
    low = seen(scene, errors=0)
    between = np.apply_along_axis(lambda y: np.interp(WAVELENGTHS, pair.record.low.wavelengths, y), 2, low)
    work = Reconstruction(low, SENTINEL, expected_error=True)
    error, report = rmse(np.asarray(work.cube), scene), work.report()
    assert error < 0.6 * rmse(between, scene)
    assert error / 2 < report.expected_rmse < 2 * error
    assert report.expected_rmse == pytest.approx(np.sqrt(np.mean(np.asarray(work.expected_error) ** 2)), 1e-4)
    assert report.summary.startswith(f"Expect an error of about {report.expected_rmse:.2g} in reflectance")
    assert report.unfamiliar < 0.15
    assert work.cube.info.quantity == "surface reflectance"


@pytest.mark.parametrize(("model", "most"), [(water, 0.006), (snow, 0.04)])
def test_water_and_snow_are_known(model, most):
    scene = Cube.from_array(model(64, np.random.default_rng(5))[:, None], wavelengths=WAVELENGTHS)
    result = reconstruct(seen(scene, errors=1), SENTINEL, noise=0)
    assert rmse(result, scene) < most
    assert result.min() >= 0


@pytest.mark.parametrize(("sensor", "steps"), [(SENTINEL, 0), ("landsat-8", 100)])
def test_the_examples_count_where_a_pixel_is_like_them_and_the_prior_elsewhere(sensor, steps):
    pair = trained(sensor, steps=steps)
    assert bool(pair.corrector) == bool(steps)
    home, away = seen(FIELDS, sensor), seen(TOWN, sensor, errors=0)
    assert rmse(reconstruct(home, pair), FIELDS) < 0.5 * rmse(reconstruct(home, sensor), FIELDS)
    assert rmse(reconstruct(away, pair), TOWN) < 1.25 * rmse(reconstruct(away, sensor), TOWN)
    assert rmse(reconstruct(away, pair), TOWN) < 0.5 * rmse(reconstruct(away, pair, "linear"), TOWN)
    np.testing.assert_allclose(reconstruct(home, pair) @ pair.linear.response, home, atol=1e-3)
    both = reconstruct(np.vstack([home, away]), pair, noise=0)
    np.testing.assert_allclose(both[:30], reconstruct(home, pair, noise=0)[:30], atol=1e-4)


def test_reflectance_times_10000_gives_the_same_result_in_those_units():
    low = seen(TOWN, errors=0)
    assert trained(scale=10000).record.reflectance == 10000
    for counted, plain in ((trained(scale=10000), trained()), (SENTINEL, SENTINEL)):
        np.testing.assert_allclose(reconstruct(low * 1e4, counted) / 1e4, reconstruct(low, plain), atol=2e-3)


def test_the_prior_is_left_out_of_radiance_and_of_other_wavelengths():
    lines = 1 - 0.7 * np.exp(-0.5 * ((WAVELENGTHS[:, None] - [760, 940, 1130, 2010]) / 20) ** 2).sum(1)
    radiance = Cube.from_array(FIELDS.values() * lines * 600 / WAVELENGTHS, wavelengths=WAVELENGTHS)
    thermal = Cube.from_array(FIELDS.values(), wavelengths=WAVELENGTHS + 3000)
    for cube, reason in ((radiance, "do not look like reflectance"), (thermal, "400 to 2450 nm")):
        record = spectralift.train(cube, sensor={"bands": [5, 25, 45, 100]}, network_steps=0, **QUICK).record
        assert record.prior is None
        assert reason in " ".join(record.decisions)


@pytest.mark.parametrize("names", ["B2 B3 B4 B8", "B12 B11 B8A B7 B6 B5 B4 B3 B2"])
def test_input_that_lacks_bands_works_and_expects_a_larger_error(names):
    scene, low = land_scene(), seen(land_scene(), errors=0)
    for pair in (built_in_pair(SENTINEL), trained()):
        kept = [pair.record.low.band_names.index(name) for name in names.split()]
        work = Reconstruction(Cube.from_array(low[..., kept], band_names=names.split()), pair)
        report = work.report()
        assert report.expected_rmse / 2 < rmse(np.asarray(work.cube), scene) < 2 * report.expected_rmse
        assert report.expected_rmse > Reconstruction(low, pair).report().expected_rmse
        assert any(sentence.startswith("The cube lacks B1") for sentence in report.decisions)


def test_no_data_stays_no_data_and_fill_stays_zero():
    low = seen(TOWN)
    low[0, 0, 3], low[0, 1, 0], low[0, 2] = np.nan, np.inf, 0
    result = reconstruct(low, SENTINEL)
    assert np.isnan(result[0, :2]).all()
    assert not result[0, 2].any()
    assert np.isfinite(result[1:]).all()


def test_a_result_reaches_about_as_far_as_its_sensor_sees():
    ends = {s.name: prior_bands(Sensor(name=s.name))[0].wavelengths[-1] for s in built_in_sensors()}
    assert [ends[name] for name in ("landsat-5", "worldview-2", "dji-mavic-3m", "srgb")] == [
        2450,
        1000,
        1000,
        700,
    ]


def test_a_training_with_a_sensor_alone_learns_atoms_and_keeps_the_prior():
    pair, low = (
        spectralift.train(sensor="parrot-sequoia", method="ksvd", **QUICK),
        seen(TOWN, "parrot-sequoia"),
    )
    assert pair.high_atoms.shape == (61, 16)
    np.testing.assert_allclose(reconstruct(low, pair), reconstruct(low, "sequoia"), atol=1e-5)
    with pytest.raises(InvalidInput, match="no bands to count"):
        spectralift.train(sensor={"bands": [0, 1]})


def test_a_built_in_pair_is_built_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    first = built_in_pair("starter")
    monkeypatch.delattr(pairs, "prior_pair")
    assert built_in_pair("sRGB").record == first.record


@pytest.mark.parametrize("name", ["covariances", "weights", "from_examples"])
def test_a_damaged_mixture_is_refused_at_import(name):
    pair, file = built_in_pair(SENTINEL), io.BytesIO()
    replace(pair, mixture=replace(pair.mixture, **{name: -1 - getattr(pair.mixture, name)})).save(file)
    with pytest.raises(InvalidInput, match="cannot be used"):
        Pair.load(file)


@pytest.mark.parametrize("model", [water, cloud])
def test_counts_of_a_very_dark_or_very_bright_scene_are_reflectance_times_10000(model):
    low = seen(Cube.from_array(1.2 * model(64, np.random.default_rng(0))[None], wavelengths=WAVELENGTHS))
    assert Reconstruction(low * 1e4, SENTINEL).plan.survey.units == 10000


def test_materials_that_no_library_has_come_out_no_worse_than_by_joining_the_dots():
    pair, random = built_in_pair("sentinel-2a"), np.random.default_rng(0)
    own, knots = np.array(pair.record.high.wavelengths), np.geomspace(400, 2450, 6)
    spectra = CubicSpline(knots, random.uniform(0.1, 0.9, (6, 200)))(own).T.clip(0).astype(np.float32)
    low = spectra @ pair.linear.response
    dots = np.array([np.interp(own, pair.record.low.wavelengths, row) for row in low])
    made = reconstruct(Cube.from_array(low, layout="table", band_names=pair.record.low.band_names), pair)
    assert np.square(made - spectra).mean() < np.square(dots - spectra).mean()


def test_the_prior_follows_what_the_sensor_sees_unless_it_is_chosen():
    leds = Sensor(centres=tuple(range(400, 701, 20)), fwhm=(10,))
    assert (prior_bands(leds).name, prior_bands(leds, "land").name) == ("colour", "land")
    assert prior_bands(leds, wavelengths=[500, 900]).name == "land"
    with pytest.raises(InvalidInput, match="cannot give 900 nm"):
        prior_bands(leds, "colour", [500, 900])


def test_a_few_chosen_wavelengths_still_rest_on_all_of_the_sensors_bands():
    sensor, config = Sensor(name="landsat-8"), PriorConfig(spectra=2000)
    whole, few = prior_pair(sensor, config=config), prior_pair(sensor, config=config, wavelengths=[705, 2200])
    low = Cube.from_array(whole.low_atoms.T, layout="table")
    own, spectra = whole.record.high.wavelengths, reconstruct(low, whole)
    expected = [np.interp([705, 2200], own, spectrum) for spectrum in spectra]
    np.testing.assert_allclose(reconstruct(low, few), expected, atol=0.01)
