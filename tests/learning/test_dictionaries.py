import tracemalloc

import numpy as np
import pytest
import skimage

from benchmarks.papers import protocol
from spectralift.errors import InvalidInput
from spectralift.learning.dictionaries.learn import learn_dictionary, learn_pair
from spectralift.learning.dictionaries.loop import Learner, Round, alternate, unit_rows
from spectralift.learning.dictionaries.pursuit import encode
from spectralift.methods import LEARNERS
from spectralift.methods.learners import TrainingParams
from spectralift.pairs.pair import coherence
from spectralift.progress import ignore_progress

every_method = pytest.mark.parametrize("method", LEARNERS)


def planted(count=32, used=2, patches=300, noise=0.02):
    """Unit atoms of 20 + 12 bands, and 10×10 patches whose weights change once, half-way down."""
    random = np.random.default_rng(0)
    atoms = unit_rows(random.normal(size=(count, 32)).astype(np.float32))
    supports = np.argsort(random.random((patches, count)))[:, :used]
    weights = random.uniform(0.5, 1.5, (patches, 2, used)) * random.choice([-1, 1], (patches, 1, used))
    values = (np.repeat(weights, 50, axis=1) @ atoms[supports]).reshape(patches, 10, 10, 32)
    return atoms, (values + noise * values.std() * random.normal(size=values.shape)).astype(np.float32)


def learn(patches, method, noise=0.0, on_progress=ignore_progress, **params):
    """Stacked (atoms, bands), and the objectives."""
    parsed = LEARNERS.parse(method, {"atoms": 32, "sparsity": 2} | params)
    deviations = np.full(20, noise), np.full(12, noise)
    high, low, objectives = learn_pair(
        patches[..., :20], patches[..., 20:], method, parsed, deviations, on_progress
    )
    return np.vstack([high, low]).T, objectives


def matches(truth, learned):
    return np.abs(truth @ unit_rows(learned).T).max(axis=1)


@every_method
def test_a_planted_pair_is_recovered(method):
    truth, patches = planted(patches=1000)
    first = learn(patches, method, iterations=1)[0]
    assert np.mean(matches(truth, first) > 0.98) < 0.5
    # Alternating minimisation has local minima, in which one atom stands for two.
    assert np.mean(matches(truth, learn(patches, method)[0]) > 0.98) >= 0.8


@pytest.mark.parametrize("method", ["ksvd", "core-1", "core-2"])
def test_a_planted_overcomplete_dictionary_is_recovered(method):
    random = np.random.default_rng(0)
    truth = unit_rows(random.normal(size=(50, 20)))
    signals = random.normal(size=(2000, 1, 3)) @ truth[np.argsort(random.random((2000, 50)))[:, :3]]
    dictionary = learn_dictionary(signals[:, 0], method, atoms=50, sparsity=3, iterations=40)
    assert np.mean(matches(truth, dictionary.T) > 0.99) >= 0.88


def test_total_variation_recovers_a_pair_from_heavy_noise_better_than_the_lasso():
    truth, patches = planted(noise=2.0)
    noise = float(np.diff(patches, axis=2).std() / np.sqrt(2))
    smooth, plain = (
        learn(patches, "tv-admm", noise, sparseness=1, smoothness=weight)[0] for weight in (2, 0)
    )
    assert np.median(matches(truth, smooth)) > max(0.98, np.median(matches(truth, plain)))


@every_method
def test_atoms_follow_the_gain_of_each_band(method):
    patches = planted(patches=40)[1]
    gains = np.exp2(np.linspace(-40, 30, 32).round()).astype(np.float32)
    np.testing.assert_allclose(
        learn(patches * gains, method)[0] / gains, learn(patches, method)[0], atol=1e-5
    )


@every_method
def test_the_seed_alone_decides_the_atoms(method, monkeypatch):
    patches, results = planted(patches=100)[1], []
    for threads, seed in (("1", 0), ("3", 0), ("3", 1)):
        monkeypatch.setenv("SPECTRALIFT_THREADS", threads)
        results.append(learn(patches, method, seed=seed, iterations=4)[0])
    np.testing.assert_array_equal(results[0], results[1])
    assert not np.allclose(results[0], results[2])


@every_method
def test_the_other_bands_of_a_masked_pixel_play_no_part(method):
    patches = planted(patches=40)[1]
    patches[::2, 3:6, 4, 25] = np.nan
    wild = patches.copy()
    wild[::2, 3:6, 4, :20] = 1e9
    atoms = learn(patches, method)[0]
    assert np.isfinite(atoms).all()
    np.testing.assert_array_equal(learn(wild, method)[0], atoms)


@every_method
@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 3, 1), (3, 4, 7)])
def test_fewer_pixels_than_atoms_keep_the_relation_between_the_sides(method, shape):
    high = np.random.default_rng(0).random((*shape, 20), np.float32)
    high[..., 15] = 0
    atoms = learn(np.concatenate([high, 3 * high[..., :12]], axis=3), method, atoms=100, coherence_weight=0)[
        0
    ]
    assert np.linalg.norm(atoms, axis=1).min() > 0
    assert not atoms[:, 15].any()
    np.testing.assert_allclose(atoms[:, 20:], 3 * atoms[:, :12], atol=0.01)


@every_method
def test_zeros_give_zero_atoms(method):
    assert not learn(np.zeros((2, 4, 4, 32), np.float32), method)[0].any()


@every_method
def test_the_objective_is_reported_falls_and_stops_the_run_once_settled(method):
    reports = []
    objectives = learn(
        planted(patches=100)[1], method, on_progress=reports.append, iterations=200, tolerance=0.01
    )[1]
    assert [report.objective for report in reports] == objectives
    assert objectives[-1] < 0.95 * objectives[0]
    assert len(objectives) < 200


@pytest.mark.parametrize(("iterations", "expected"), [(2, "ww"), (4, "baww"), (25, "babaw")])
def test_drafts_take_turns_and_the_last_rounds_see_all_the_data(iterations, expected):
    samples, seen = np.eye(3, dtype=np.float32), []

    def learner(name, drafts=()):
        found = Round(1.0, np.ones(3, np.float32), np.zeros(3, np.float32))
        return Learner(samples, lambda atoms: seen.append(name) or found, drafts=drafts)

    whole = learner("w", [learner("a"), learner("b")])
    alternate(whole, TrainingParams(atoms=3, iterations=iterations), ignore_progress)
    assert "".join(seen) == expected


def test_two_stage_fits_the_many_bands_to_codes_of_the_few_by_least_squares():
    patches = planted(patches=100)[1]
    high, low = np.split(learn(patches, "two-stage", shrinkage=0)[0], [20], axis=1)
    pixels = patches.reshape(-1, 32)
    gains = pixels[:, 20:].std(axis=0, mean=0)  # Training balances the bands.
    lengths = np.linalg.norm(low / gains, axis=1, keepdims=True)
    codes = encode(pixels[:, 20:] / gains, low / gains / lengths, 2).toarray()
    best = codes @ np.linalg.lstsq(codes, pixels[:, :20])[0]
    assert np.linalg.norm(codes @ (high / lengths) - best) < 1e-3 * np.linalg.norm(best)


def test_unused_and_copied_atoms_become_the_worst_coded_samples():
    samples, seen = np.eye(6, dtype=np.float32), []

    def advance(atoms):
        seen.append(atoms.copy())
        atoms[:] = samples[[0, 1, 1, 2]]
        return Round(1.0, np.float32([9, 9, 5, 0]), np.float32([0, 0, 0, 1, 3, 2]))

    alternate(Learner(samples, advance), TrainingParams(atoms=4, iterations=2), ignore_progress)
    np.testing.assert_array_equal(seen[1], samples[[0, 1, 4, 5]])


@every_method
def test_coherence_weight_spreads_the_few_band_atoms(method):
    patches = planted(patches=100)[1] + np.float32(0.2)
    plain, spread = (learn(patches, method, coherence_weight=weight)[0][:, 20:] for weight in (0, 0.3))
    assert coherence(spread.T).mean < 0.8 * coherence(plain.T).mean


def test_shrinkage_spares_atoms_that_explain_what_the_linear_map_misses():
    random = np.random.default_rng(0)
    low = random.random((24, 12))
    materials = np.hstack([low @ random.random((12, 20)) / 6 + 0.3 * random.random((24, 20)), low])
    patches = np.tile(materials[:, None, None], (5, 10, 10, 1)).astype(np.float32)
    truth = unit_rows(materials)
    assert matches(truth, learn(patches, "ksvd", sparsity=1)[0]).min() > 0.99999
    assert np.median(matches(truth, learn(patches, "ksvd", sparsity=1, shrinkage=1)[0])) < 0.9995


def photo_patches(count, seed):
    random = np.random.default_rng(seed)
    photos = np.stack([skimage.data.camera(), skimage.data.brick(), skimage.data.astronaut()[..., 1]])
    windows = np.lib.stride_tricks.sliding_window_view(photos, (8, 8), axis=(1, 2))
    patches = (
        windows[*random.integers(windows.shape[:3], size=(count, 3)).T].reshape(-1, 64).astype(np.float32)
    )
    return patches - patches.mean(axis=1, keepdims=True)


@pytest.mark.parametrize("drafts", [False, True])
def test_core_by_default_reaches_the_posters_coherence_and_codes_better(drafts):
    training, unseen = photo_patches(18_000 if drafts else 10_000, 0), photo_patches(5000, 1)

    def atoms(method, **params):
        params |= {"atoms": 256, "sparsity": 8}
        if not drafts:
            return learn_dictionary(training, method, **params)
        patches, clean = training.reshape(-1, 10, 10, 64), np.zeros(64)
        return learn_pair(patches, patches, method, LEARNERS.parse(method, params), (clean, clean))[1]

    def error(dictionary):
        rows = unit_rows(dictionary.T)
        return np.linalg.norm(unseen - encode(unseen, rows, 8) @ rows)

    plain = error(atoms("core-1", coherence_weight=0))
    for method, most in (("core-1", 0.108), ("core-2", 0.092)):
        dictionary = atoms(method)
        assert coherence(dictionary).mean <= most
        assert error(dictionary) < plain


@every_method
def test_a_single_dictionary_has_unit_atoms_and_skips_masked_signals(method):
    truth, patches = planted()
    signals = 1e-9 * patches.reshape(-1, 32)[:-7].astype(np.float64)
    signals[::50, 3] = np.inf
    dictionary = learn_dictionary(signals, method, atoms=32, sparsity=2)
    np.testing.assert_allclose(np.linalg.norm(dictionary, axis=0), 1, atol=1e-5)
    assert np.median(matches(truth, dictionary.T)) > 0.98


@pytest.mark.parametrize(
    ("signals", "params", "message"),
    [
        (np.ones(5), {}, "one signal a row"),
        (np.ones((0, 5)), {}, "one signal a row"),
        ([[1, 2], [3]], {}, "one signal a row"),
        (np.ones((4, 5), complex), {}, "real numbers"),
        (np.full((4, 5), np.nan), {}, "nothing to learn"),
        (np.ones((4, 5)), {"sparsity": 6}, "at most 5"),
        (np.ones((4, 5)), {"method": "ksvd", "subset_size": 3}, "subset_size"),
        (np.ones((4, 5)), {"shrinkage": 1}, "Only a pair"),
        (np.ones((4, 5)), {"method": "mod"}, "core-2"),
    ],
)
def test_bad_signals_and_parameters_are_named(signals, params, message):
    with pytest.raises(InvalidInput, match=message):
        learn_dictionary(signals, **params)


def test_at_the_papers_size_memory_is_small_and_shrinkage_helps_on_new_scenes(real_data):
    scenes = protocol.Scenes.read(real_data, 4095)
    patches = protocol.random_patches(scenes.training)
    tracemalloc.start()
    try:
        default = protocol.learn(patches, None)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
    shrunk, plain = (
        protocol.mean_psnr(protocol.product("block-tv"), pair, scenes.validation, 20)
        for pair in (default, protocol.learn(patches, None, shrinkage=0))
    )
    assert shrunk > plain + 1
