"""Errors by band and of derived values, on ground that is drawn from the prior itself."""

from dataclasses import replace

import numpy as np
import pytest

import spectralift
from spectralift import Cube, InvalidInput, Reconstruction, reconstruct
from spectralift.cubes.views import cut
from spectralift.prior.config import DEFAULT_PRIOR
from spectralift.prior.libraries import WAVELENGTHS
from spectralift.prior.pairs import built_in_pair
from spectralift.prior.spectra import as_measured, land_spectra
from tests.coders.samples import patchwork, random_pair

SENSOR = "sentinel-2a"
NDVI, CAI = "(R840 - R660) / (R840 + R660)", "50 * (R2020 + R2210) - 100 * R2100"
PRI = "(R530 - R570) / (R530 + R570)"


@pytest.fixture(scope="module")
def ground():
    """True spectra, and a table of what a sensor with a new calibration error in each row sees of them."""
    random, pair = np.random.default_rng(5), built_in_pair(SENSOR)
    spectra = as_measured(land_spectra(3000, DEFAULT_PRIOR, random), WAVELENGTHS, DEFAULT_PRIOR, random)
    seen = spectra @ pair.linear.response
    gain, offset = random.standard_normal((2, *seen.shape))
    low = (seen * (1 + 0.022 * gain) + 0.003 * offset).astype(np.float32)
    table = Cube.from_array(low, layout="table", band_names=pair.record.low.band_names)
    return Cube.from_array(spectra, layout="table", wavelengths=WAVELENGTHS), table


def rms(values):
    return np.sqrt(np.mean(np.square(values), 0))


@pytest.mark.parametrize("bands", [None, ["B2", "B3", "B4", "B8"]])
def test_each_band_errs_as_much_as_expected(ground, bands):
    truth, low = ground
    low = cut(low, bands=bands)
    job = Reconstruction(low, SENSOR, expected_error="bands")
    real, expected = np.asarray(job.cube) - np.asarray(truth), np.asarray(job.expected_error)
    assert rms(real).max() > 5 * rms(real).min()
    np.testing.assert_allclose(np.log2(rms(expected) / rms(real)), 0, atol=0.8)
    assert 0.9 < np.mean(np.abs(real) < 2 * expected) < 0.99


@pytest.mark.parametrize("method", ["auto", "linear", "omp"])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_errors_by_band_add_up_to_the_error_of_a_pixel(method, noise):
    pair, low = random_pair(), patchwork(24, 30)
    low[3, 4] = np.nan
    by_band, by_pixel, some = (
        np.asarray(Reconstruction(low, pair, method, noise=noise, **asked).expected_error)
        for asked in ({"expected_error": "bands"}, {}, {"expected_error": "bands", "bands": [7, 2]})
    )
    assert np.isnan(by_band[3, 4]).all()
    np.testing.assert_allclose(rms(by_band.T).T, by_pixel[..., 0], rtol=1e-4)
    np.testing.assert_allclose(some, by_band[..., [7, 2]], rtol=1e-4)


def test_a_pair_that_kept_no_covariances_still_gives_errors_by_band(ground):
    pair = built_in_pair(SENSOR)
    old = replace(pair, mixture=replace(pair.mixture, error_kinds=None, error_factors=None, error_rest=None))
    then, now = (
        np.asarray(Reconstruction(ground[1], p, expected_error="bands").expected_error) for p in (old, pair)
    )
    np.testing.assert_allclose(rms(then.T), rms(now.T), rtol=1e-3)
    assert np.corrcoef(np.log(rms(then)), np.log(rms(now)))[0, 1] > 0.5


@pytest.mark.parametrize(
    "wanted", [{"indices": [NDVI, CAI, "R750 / R700"]}, {"sensor": "landsat-8"}, {"colour": "lab"}]
)
def test_derived_values_are_those_of_the_cube_and_err_as_expected(ground, wanted):
    truth, low = ground
    job = Reconstruction(low, SENSOR, derive=wanted, expected_error=True)
    made, expected = np.asarray(job.cube), np.asarray(job.expected_error)
    in_two_steps = np.asarray(spectralift.derive(Reconstruction(low, SENSOR).cube, **wanted))
    lit = np.asarray(truth).min(1) > 0.02
    np.testing.assert_allclose(made[lit], in_two_steps[lit], rtol=1e-3, atol=1e-3)
    np.testing.assert_array_equal(reconstruct(low, SENSOR, derive=wanted), made)
    scores = ((made - np.asarray(spectralift.derive(truth, **wanted))) / expected)[lit]
    np.testing.assert_allclose(np.log2(rms(scores)), 0, atol=0.6)


def test_an_index_between_the_bands_is_not_passed_off_as_a_finding(ground):
    truth, low = ground
    spectra = np.asarray(truth)
    green = (spectra[:, 44] > 3 * spectra[:, 26]) & (spectra[:, 44] > 0.15)
    plants = Cube.from_array(np.asarray(low)[green], layout="table")
    report = Reconstruction(plants, SENSOR, derive={"indices": ["R840", PRI, "R2100 - R2110"]}).report()
    assert [each.verdict for each in report.derived] == ["measured", "constrained", "unseen"]
    assert "cannot see R2100 - R2110" in report.summary


def test_a_colour_is_the_same_from_counts_as_from_reflectance(ground):
    low = np.asarray(ground[1])
    labs = [
        reconstruct(
            Cube.from_array(values, layout="table"), SENSOR, derive={"colour": "lab"}, check_input=False
        )
        for values in (low, low * 10000)
    ]
    np.testing.assert_allclose(*labs, atol=0.01)


def test_a_wavelength_outside_the_result_is_named(ground):
    with pytest.raises(InvalidInput, match="1400 nm"):
        reconstruct(ground[1], SENSOR, derive={"indices": ["R1400 / R800"]})


def test_every_output_names_its_making_and_no_folder(ground):
    low = replace(ground[1], filename="/home/someone/plots.csv")
    for cube in Reconstruction(low, SENSOR, "omp", expected_error=True, codes=True).outputs.values():
        tags = cube.info.provenance
        assert (tags["input"], tags["method"]) == ("plots.csv", "omp")
        assert tags["pair"].startswith(SENSOR)
        assert "estimate" in tags["estimate"]
