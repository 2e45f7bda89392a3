from dataclasses import replace

import numpy as np
import pytest

from spectralift import Cube, InvalidInput, reconstruct, train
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
    assert record.held_out == "cubes"
    scores = {(score.method, score.snr): score.psnr for score in record.validation}
    assert set(scores) == {(method, snr) for method in SCORED for snr in (None, 20, 10)}
    assert scores["auto", None] > scores["auto", 10] > scores["omp", 10]
    assert [history[-1] < history[0] for history in record.history.values()] == [True] * 3


def test_the_seed_alone_fixes_the_pair(monkeypatch):
    pairs = []
    for threads, seed in (("1", 0), ("3", 0), ("3", 1)):
        monkeypatch.setenv("SPECTRALIFT_THREADS", threads)
        pairs.append(quick(CUBES, sensor=EVERY_FIFTH, seed=seed))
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
    assert len(set(windows)) == len(windows) == 8


@pytest.mark.parametrize(
    ("high", "low", "params", "message"),
    [
        (CUBES[:1], [seen(CUBES[0])[:60]], {}, "64×64 pixels .* but 60×64"),
        (CUBES[:2], [seen(CUBES[0])], {}, "in pairs"),
        ([CUBES[0], CUBES[1][..., :20]], None, {"sensor": EVERY_FIFTH}, "cube 2 has 20 bands"),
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
