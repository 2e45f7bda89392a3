import numpy as np
import pytest

from spectralift.cubes.cube import as_cube
from spectralift.survey.cells import sample_cells
from spectralift.survey.noise import measure
from tests.coders.auto.scenes import noisy, scene, seen


def statistics(cube):
    return measure(sample_cells(as_cube(cube), range(cube.shape[2])))


@pytest.mark.parametrize("size", [128, 300])
@pytest.mark.parametrize("deviation", [0.03, [0.005, 0.08, 0.02, 0.01, 0.04]])
def test_each_bands_noise_is_found(size, deviation):
    found = statistics(noisy(seen(scene(1, size, size)), np.array(deviation)))
    np.testing.assert_allclose(found.noise, deviation, rtol=0.08, atol=0.002)


def test_noise_that_grows_with_the_signal_is_found():
    clean = seen(scene(2, 256, 256))
    found = statistics(noisy(clean, np.sqrt(1e-4 + 4e-3 * clean)))
    np.testing.assert_allclose(np.array(found.slope) * found.scale, 4e-3, rtol=0.25)
    np.testing.assert_allclose(found.noise, np.sqrt(1e-4 + 4e-3 * clean.mean((0, 1))), rtol=0.1)


def test_texture_that_the_bands_share_is_not_noise():
    clean, grain = seen(scene(3, 128, 128)), np.random.default_rng(0).normal(1, 0.1, (128, 128, 5))
    shared, independent = (statistics(clean * texture).snr for texture in (grain[..., :1], grain))
    assert shared - 6 > independent > 19


@pytest.mark.parametrize("fill", [np.nan, 0.0, -9999, np.finfo(np.float32).min])
def test_a_cube_that_is_nearly_all_fill_is_judged_by_the_rest(fill):
    cube = np.full((700, 700, 5), fill, np.float32)
    cube[300:364, 100:228] = noisy(seen(scene(4, 64, 128)), 0.03)
    np.testing.assert_allclose(statistics(cube).noise, 0.03, rtol=0.25)


@pytest.mark.parametrize("gaps", [np.s_[::4], np.s_[:, ::3], np.s_[3:]])
def test_noise_is_found_where_no_cell_is_whole(gaps):
    cube = noisy(seen(scene(5, 64, 500)), 0.05)
    cube[gaps] = np.nan
    # Pixels are further apart than in whole cells, so more texture passes for noise.
    assert all(0.045 < deviation < 0.075 for deviation in statistics(cube).noise)


def test_a_list_of_unrelated_spectra_is_not_taken_for_noise_but_noise_on_a_flat_field_is():
    spectra = np.random.default_rng(0).permutation(seen(scene(6, 128, 128)).reshape(-1, 5))
    assert statistics(spectra.reshape(-1, 8, 5)).snr is None
    assert statistics(noisy(np.ones((64, 64, 5)), 0.1)).snr == pytest.approx(20, abs=0.5)
