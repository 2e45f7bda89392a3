from dataclasses import replace

import numpy as np
import pytest

from spectralift import Cube, InvalidInput, Reconstruction, evaluate, read, reconstruct, simulate, train
from spectralift.cubes.rasters import Lazy
from spectralift.learning.examples import tiles
from spectralift.methods import SCORED
from tests.coders.auto.scenes import QUICK, WAVELENGTHS, error, noisy, scene, seen, trained

CUBES = [scene(seed) for seed in range(6)]
TRUTH = scene(100, 96, 96)
EVERY_FIFTH = {"bands": [0, 5, 10, 15, 20]}


def quick(high, low=None, **params):
    return train(high, low, **QUICK | {"network_steps": 300} | params)


def test_the_record_has_each_methods_held_out_scores_and_the_history():
    record = trained().record
    assert (record.held_out, record.held_out_groups) == ("cubes", 12)
    assert "held out 12 whole files" in record.decisions[-1]
    scores = {(score.method, score.snr): score.psnr for score in record.validation}
    assert set(scores) == {(method, snr) for method in SCORED for snr in (None, 20, 10)}
    assert scores["auto", None] > scores["auto", 10] > scores["omp", 10]
    assert [history[-1] < history[0] for history in record.history.values()] == [True] * 2


def test_the_residuals_and_the_score_are_those_of_new_scenes():
    pair, truth = trained(), np.concatenate([scene(seed) for seed in range(100, 108)])
    errors = (reconstruct(seen(truth), pair) - truth).reshape(-1, 21)
    real, (factors, rest) = errors.T @ errors / len(errors), pair.residuals.arrays().values()
    stored = factors.T @ factors + np.diag(rest)
    assert np.vdot(real, stored) > 0.8 * np.linalg.norm(real) * np.linalg.norm(stored)
    assert 0.5 < np.sqrt(stored.trace() / real.trace()) < 2
    assert pair.record.validation[0].rmse == pytest.approx(np.sqrt(stored.trace() / 21), rel=0.1)


def library(count, seed, repeats=1):
    """Smooth spectra of more dimensions than a sensor sees, each measured several times, in any order."""
    random, grid = np.random.default_rng(seed), np.arange(400.0, 2401, 20)
    bells = np.exp(-(((grid - np.linspace(400, 2400, 20)[:, None]) / 200) ** 2))
    rows = np.repeat(0.1 + 0.1 * random.random((count, 20)) @ bells, repeats, 0)
    rows *= random.uniform(0.9, 1.1, (len(rows), 1))
    return Cube.from_array(random.permutation(rows), "table", wavelengths=grid)


@pytest.mark.parametrize(("sensor", "repeats"), [("sentinel-2a", 1), ({"bands": list(range(0, 96, 8))}, 5)])
def test_with_few_samples_the_score_and_the_expected_error_are_true(sensor, repeats):
    examples, new = library(24, 0, repeats), library(300, 1)
    if repeats > 1:  # With no wavelengths there is no prior.
        examples, new = (Cube.from_array(np.asarray(rows), "table") for rows in (examples, new))
    pair = quick(examples, sensor=sensor)
    assert (bool(pair.mixture), pair.record.held_out_groups) == (sensor == "sentinel-2a", 24)
    job = Reconstruction(simulate(new, sensor), pair, check_input=False)
    real = error(np.asarray(job.cube), np.asarray(new))
    assert 0.5 < pair.record.validation[0].rmse / real < 2
    assert 0.5 < error(np.asarray(job.expected_error), 0) / real < 2


@pytest.mark.parametrize(("count", "repeats"), [(1, 1), (5, 1), (3, 20)])
def test_too_few_samples_get_no_score(count, repeats):
    pair = quick(library(count, 0, repeats), sensor=EVERY_FIFTH)
    assert (pair.record.validation, pair.residuals.factors.any()) == ((), True)
    assert f"too few or too alike: {count} distinct sample" in pair.record.decisions[-1]


def test_cubes_of_zeros_have_no_part_in_the_score():
    record = quick([CUBES[0], *np.zeros((3, 64, 64, 21))], sensor=EVERY_FIFTH, network_steps=0).record
    assert (record.held_out, record.validation[0].pixels) == ("regions", 64 * 64)


def test_field_spectra_and_a_library_give_one_pair_with_a_true_score_in_any_order(real_data):
    files = [read(path) for path in sorted((real_data / "spectra").iterdir()) if path.suffix != ".hdr"]
    pair, other = (quick(order, sensor="sentinel-2a") for order in (files, files[1:] + files[:1]))
    for name, array in pair.arrays.items():
        np.testing.assert_array_equal(array, other.arrays[name])
    town = read(real_data / "land/enmap_potsdam.h5", scale=1e-4 * pair.record.reflectance)
    result = Reconstruction(simulate(town, "sentinel-2a"), pair).cube
    assert evaluate(result, town).rmse == pytest.approx(pair.record.validation[0].rmse, rel=0.6)


def test_the_prior_and_the_wavelengths_can_be_chosen_and_the_light_is_named():
    lit = {"centres": [450, 550, 650], "fwhm": 60, "illuminant": "A"}
    cubes = [Cube.from_array(cube, wavelengths=WAVELENGTHS) for cube in CUBES[:2]]
    for high, prior in ((None, "land"), (cubes, "colour")):
        record = quick(high, sensor=lit, prior=prior, wavelengths="420:680:20", network_steps=0).record
        assert (record.prior, record.light, record.high.wavelengths) == (prior, "A", (*range(420, 681, 20),))
    with pytest.raises(InvalidInput, match="colour prior cannot join these examples: it needs spectra that"):
        quick(library(24, 0), sensor="landsat-8", prior="colour")


def test_the_seed_alone_fixes_the_pair_and_not_the_threads_or_the_order(monkeypatch):
    pairs = []
    for threads, seed, cubes in (("1", 0, CUBES), ("3", 0, CUBES[::-1]), ("3", 1, CUBES)):
        monkeypatch.setenv("SPECTRALIFT_THREADS", threads)
        pairs.append(quick(cubes, [noisy(seen(cube), 1e-3) for cube in cubes], seed=seed))
    for name, array in pairs[0].arrays.items():
        np.testing.assert_array_equal(array, pairs[1].arrays[name])
    assert not np.array_equal(pairs[0].corrector.networks, pairs[2].corrector.networks)


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (8, 8), (20, 24), (500, 1)])
def test_with_little_data_auto_is_about_as_good_as_linear(size):
    small = np.resize(CUBES[0][: size[0], 20 : 20 + size[1]], (*size, 21))
    pair = quick(small, seen(small), network_steps=None)
    assert pair.record.held_out == "regions"
    auto, linear = (
        error(reconstruct(seen(TRUTH), pair, method, noise=0), TRUTH) for method in ("auto", "linear")
    )
    assert auto < 1.05 * linear


def test_a_correction_that_only_memorises_its_cubes_gets_little_weight():
    random = np.random.default_rng(0)
    low = [seen(cube) for cube in CUBES]
    high = [np.dstack([few, few.mean(2, keepdims=True) * random.normal(size=30)]) for few in low]
    assert quick(high, low).record.clean.weight < 0.15 < trained().record.clean.weight


def test_auto_gives_way_to_a_coder_on_truly_sparse_data():
    random = np.random.default_rng(0)
    atoms = random.normal(size=(24, 30))
    high = [atoms[random.integers(24, size=(40, 40))] * random.uniform(0.5, 1, (40, 40, 1)) for _ in range(5)]
    pair = train(
        high[:4], sensor={"bands": [0, 1, 2, 3, 4, 5]}, method="ksvd", atoms=64, sparsity=1, network_steps=0
    )
    assert pair.record.clean.coder == "omp"
    assert error(reconstruct(high[4][..., :6], pair), high[4]) < 0.05


def test_noisy_training_cubes_cost_little():
    clean, rough = (
        quick([noisy(c, level, n) for n, c in enumerate(CUBES)], sensor=EVERY_FIFTH) for level in (0, 0.04)
    )
    assert (clean.record.denoised_cubes, rough.record.denoised_cubes) == (0, 6)
    for low in (seen(TRUTH), noisy(seen(TRUTH), 0.04)):
        assert error(reconstruct(low, rough), TRUTH) < 1.25 * error(reconstruct(low, clean), TRUTH)


@pytest.mark.parametrize(("gains", "unit"), [([300, 9000, 40, 1000, 2500], 1e-3), ([1e-12] * 5, 1e9)])
def test_the_sides_may_differ_in_units_and_gains(gains, unit):
    plain = error(reconstruct(seen(TRUTH), quick(CUBES, [seen(cube) for cube in CUBES])), TRUTH)
    pair = quick([cube * unit for cube in CUBES], [seen(cube) * gains for cube in CUBES])
    assert error(reconstruct(seen(TRUTH) * gains, pair) / unit, TRUTH) < 1.15 * plain


def test_a_dark_level_in_real_pairs_is_learned_and_follows_the_inputs_units():
    plain = error(reconstruct(seen(TRUTH), quick(CUBES, sensor=EVERY_FIFTH)), TRUTH)
    pair, low = quick(CUBES, [4000 * seen(cube) + 1000 for cube in CUBES]), 4000 * seen(TRUTH) + 1000
    blind = replace(pair, dark=None)
    assert error(reconstruct(low, pair), TRUTH) < min(
        1.5 * plain, error(reconstruct(low, blind, check_input=False), TRUTH)
    )
    low[:9] = 0
    result = reconstruct(low, pair)
    assert not result[:9].any()
    np.testing.assert_allclose(reconstruct(low * 1e-6, pair) * 1e6, result, atol=1e-4)


def test_stray_values_fill_and_a_cube_in_other_units_do_not_spoil_a_pair():
    spoiled = [cube.copy() for cube in CUBES]
    spoiled[0][9, 9, 3], spoiled[1][9, 9], spoiled[2][:5] = -9999, np.finfo(np.float32).min, -1
    spoiled[3] *= 4095
    pairs = [quick(cubes, sensor=EVERY_FIFTH) for cubes in (CUBES, spoiled)]
    assert [pair.record.outliers for pair in pairs] == [0, 2 + 5 * 64]
    sound, mended = (error(reconstruct(seen(TRUTH), pair), TRUTH) for pair in pairs)
    assert mended < 1.1 * sound


@pytest.mark.parametrize("method", ["auto", "omp"])
def test_one_band_and_one_cube_give_no_worse_than_the_linear_map(method):
    pair, low = quick(CUBES[0], sensor={"bands": [9]}), TRUTH[..., [9]]
    linear = error(reconstruct(low, pair, "linear"), TRUTH)
    assert error(reconstruct(low, pair, method), TRUTH) < 1.1 * linear


def test_missing_and_constant_bands_are_named_and_no_data_is_left_out():
    high, low = (
        [cube.copy() for cube in CUBES],
        [np.dstack([seen(c), np.full((64, 64), np.nan)]) for c in CUBES],
    )
    for cube in high:
        cube[..., 3], cube[..., 7], cube[:9] = -9999, 0.5, -9999
    high[0][..., 12] = high[1][30:40, 30:40, 9] = -9999
    pair = quick([Cube.from_array(cube, nodata=-9999) for cube in high], low)
    assert (pair.record.high.missing, pair.record.high.constant) == ((3,), (7,))
    assert [band.index for band in pair.record.low.dropped] == [5]
    whole = quick(CUBES, sensor=EVERY_FIFTH)
    sound = [band for band in range(21) if band not in (3, 7)]
    for method in ("auto", "linear", "block"):
        result = reconstruct(np.dstack([seen(TRUTH), np.full((96, 96), np.nan)]), pair, method)
        assert np.isnan(result[..., 3]).all()
        usual = reconstruct(seen(TRUTH), whole, method)
        assert error(result[..., sound], TRUTH[..., sound]) < 1.3 * error(
            usual[..., sound], TRUTH[..., sound]
        )


def test_sensor_bands_that_the_cubes_lack_are_dropped_but_still_accepted():
    cubes = [Cube.from_array(cube, wavelengths=WAVELENGTHS) for cube in CUBES]
    pair = quick(cubes, sensor={"centres": [450, 900, 550, 650], "fwhm": [40] * 4})
    assert [band.index for band in pair.record.low.dropped] == [1]
    low = TRUTH @ pair.linear.response
    result = reconstruct(np.insert(low, 1, 7.0, axis=2), pair)
    np.testing.assert_allclose(result @ pair.linear.response, low, atol=1e-5)


def test_only_a_sample_of_a_huge_cube_is_read(monkeypatch):
    monkeypatch.setattr(tiles, "_MOST_VALUES", 8 * CUBES[0].size)
    windows = []

    def fetch(rows, columns):
        windows.append((rows.start, columns.start))
        return CUBES[rows.start // 64 % 6]

    shape = (64 * 200, 64 * 200, 21)
    quick(
        Cube(Lazy(shape, np.float32, fetch), Cube.from_array(CUBES[0]).info.replace(shape=shape)),
        sensor=EVERY_FIFTH,
    )
    assert len(set(windows)) == len(windows) == 9


@pytest.mark.parametrize(
    ("high", "low", "params", "message"),
    [
        (CUBES[:1], [seen(CUBES[0])[:60]], {}, "64×64 pixels .* but 60×64"),
        (CUBES[:2], [seen(CUBES[0])], {}, "in pairs"),
        ([CUBES[0], CUBES[1][..., :20]], None, {"sensor": EVERY_FIFTH}, "cube 1 has 21 bands.* cube 2 "),
        (CUBES, None, {}, "or a sensor"),
        ([], [], {}, "at least one"),
        (CUBES, None, {"sensor": EVERY_FIFTH, "sparsity": 6}, "at most 5"),
        (CUBES[0] * np.nan, None, {"sensor": EVERY_FIFTH}, "wholly no-data"),
        (CUBES[0] * 0, None, {"sensor": EVERY_FIFTH}, "zero"),
    ],
)
def test_cubes_that_cannot_be_trained_on_are_refused(high, low, params, message):
    with pytest.raises(InvalidInput, match=message):
        train(high, low, **params)
