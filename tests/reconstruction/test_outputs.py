"""One reconstruction gives all outputs, for any window and bands."""

import numpy as np
import pytest

import spectralift
from spectralift import Cube, InvalidInput, Reconstruction, reconstruct
from spectralift.reconstruction import plan
from spectralift.reconstruction.job import Job
from tests.coders.samples import patchwork, random_pair

PAIR, LOW = random_pair(), patchwork(70, 90)


@pytest.fixture(autouse=True)
def thin_strips(monkeypatch):
    monkeypatch.setattr(plan, "STRIP_BYTES", 1)
    monkeypatch.setattr(plan, "_MOST_BYTES", 20 * 90 * 62 * 4)


@pytest.mark.parametrize("method", ["auto", "linear", "omp", "block", "block-tv"])
def test_a_window_and_bands_equal_that_part_of_the_whole(method):
    part = reconstruct(LOW, PAIR, method, window=(13, 27, 44, 31), bands=[30, 2])
    whole = reconstruct(LOW, PAIR, method)
    np.testing.assert_allclose(part, whole[13:57, 27:58, [30, 2]], atol=1e-5 * np.abs(whole).max())


def test_all_outputs_and_the_scores_take_one_pass(monkeypatch):
    truth, computed, strip = reconstruct(LOW, PAIR, "block") + 0.5, [], Job.strip
    monkeypatch.setattr(Job, "strip", lambda *a: computed.append(a[1]) or strip(*a))
    job = Reconstruction(LOW, PAIR, "block", codes=True, expected_error=True, reference=truth)
    made = {name: np.asarray(cube) for name, cube in job.outputs.items()}
    assert job.report().metrics.rmse == pytest.approx(0.5)
    assert computed == [0, 1, 2, 3]
    assert made["expected_error"].shape == (70, 90, 1)
    rebuilt = np.einsum("rcsb,rcs->rcb", PAIR.high_atoms.T[made["indices"]], made["weights"])
    np.testing.assert_allclose(rebuilt, made["cube"], atol=1e-4)


def test_a_result_with_no_valid_pixel_fails_and_leaves_no_file(tmp_path):
    low = LOW.copy()
    low[:40] = np.nan
    cloudy = Cube.from_array(low, decisions=["Clouds were masked."])
    assert Reconstruction(cloudy, PAIR).report().decisions[0] == "Clouds were masked."
    with pytest.raises(InvalidInput, match=r"Every pixel of the window .* Clouds were masked"):
        spectralift.write(Reconstruction(cloudy, PAIR, window=(0, 0, 40, 90)).cube, tmp_path / "a.tif")
    assert not list(tmp_path.iterdir())


def test_simulate_takes_a_sensor_as_training_does():
    cube = Cube.from_array(np.ones((2, 3, 31)), wavelengths=np.arange(400, 701, 10))
    assert np.asarray(spectralift.simulate(cube, {"centres": [500, 600], "fwhm": [40, 40]})) == pytest.approx(
        np.ones((2, 3, 2))
    )
