import numpy as np
import pytest
from scipy.stats import spearmanr

import spectralift
from spectralift import Cube, InvalidInput, Pair, Reconstruction, reconstruct
from spectralift.coders.auto.corrector import CorrectorFrame
from spectralift.coders.auto.denoiser import DenoiserFrame
from spectralift.reconstruction import plan
from tests.coders.auto.scenes import WAVELENGTHS, error, noisy, scene, seen, trained

TRUTH = scene(100, 150, 170)
CLEAN = seen(TRUTH)
INPUTS = {"clean": CLEAN, "noisy": noisy(CLEAN, 0.04)}
each_input = pytest.mark.parametrize("low", INPUTS.values(), ids=list(INPUTS))
each_method = pytest.mark.parametrize("method", ["auto", "linear"])


@each_input
def test_auto_beats_every_named_method(low):
    best = min(error(reconstruct(low, trained(), m), TRUTH) for m in ("linear", "omp", "block", "block-tv"))
    assert error(reconstruct(low, trained()), TRUTH) < 0.8 * best


def test_clean_input_is_left_alone_and_comes_back_through_the_response():
    job = Reconstruction(CLEAN, trained())
    np.testing.assert_allclose(seen(np.asarray(job.cube)), CLEAN, atol=1e-5)
    assert "denoising" not in job.report().used


@pytest.mark.parametrize(
    "deviation",
    [0.04, np.array([0.01, 0.08, 0.02, 0.0, 0.05]), np.sqrt(0.005 * CLEAN)],
    ids=["white", "by band", "growing"],
)
def test_most_of_the_noise_is_removed_and_reported(deviation):
    low = noisy(CLEAN, deviation)
    job = Reconstruction(low, trained())
    assert error(seen(np.asarray(job.cube)), CLEAN) < 0.55 * error(low, CLEAN)
    assert job.report().used.startswith("denoising")
    np.testing.assert_allclose(job.report().noise, (low - CLEAN).std((0, 1)), rtol=0.1, atol=0.009)


def test_noise_that_the_user_gives_overrides_the_estimate():
    low = INPUTS["noisy"]
    # Nothing is removed, but a pair of non-negative spectra raises values below zero to zero.
    np.testing.assert_allclose(seen(reconstruct(low, trained(), noise=0)), low.clip(0), atol=1e-5)
    assert Reconstruction(CLEAN, trained(), noise=0.5).report().noise == pytest.approx([0.5] * 5)


@each_input
@each_method
@pytest.mark.parametrize("scale", [1e-12, 1e9])
def test_the_result_scales_with_the_input(low, method, scale):
    scaled = reconstruct(low * np.float32(scale), trained(), method) / scale
    np.testing.assert_allclose(scaled, reconstruct(low, trained(), method), atol=3e-4)


@each_input
def test_strips_tiles_and_threads_leave_no_seams(low, monkeypatch):
    low = np.tile(low, (2, 2, 1))
    low[100:131, 50:200] = low[::37, ::41, 2] = np.nan
    monkeypatch.setenv("SPECTRALIFT_THREADS", "1")
    whole = Reconstruction(low, trained())
    expected = np.asarray(whole.cube), np.asarray(whole.expected_error)
    monkeypatch.setenv("SPECTRALIFT_THREADS", "3")
    for limit in ("STRIP_BYTES", "_MOST_BYTES"):
        monkeypatch.setattr(plan, limit, 43 * 340 * 21 * 4)
    monkeypatch.setattr(CorrectorFrame, "tile_values", 1)
    monkeypatch.setattr(DenoiserFrame, "tile_values", 1)
    cut = Reconstruction(low, trained())
    assert (len(whole.plan.strips), len(cut.plan.strips)) == (1, 7)
    np.testing.assert_allclose(np.asarray(cut.cube), expected[0], atol=1e-5)
    np.testing.assert_allclose(np.asarray(cut.expected_error), expected[1], atol=1e-5)
    np.testing.assert_allclose(cut.cube.data[250:30:-7, 5:9], expected[0][250:30:-7, 5:9], atol=1e-5)


@each_input
@each_method
def test_only_masked_pixels_are_no_data_and_their_neighbours_stay_sound(low, method):
    holed = low.copy()
    holed[:, :40] = -9999
    holed[70, 90, 1], holed[20, 120, 3] = np.nan, np.inf
    result = reconstruct(Cube.from_array(holed, nodata=-9999), trained(), method)
    masked = (holed == -9999).any(2) | ~np.isfinite(holed).all(2)
    assert np.isnan(result[masked]).all()
    assert np.isfinite(result[~masked]).all()
    beside = np.s_[:, 40:44]
    assert error(result[beside], TRUTH[beside]) < 1.35 * error(
        reconstruct(low, trained(), method)[beside], TRUTH[beside]
    )


@each_method
@pytest.mark.parametrize("noise", [None, 0.05])
@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (200, 1), (70, 65)])
def test_odd_and_empty_cubes_give_sound_results(method, noise, shape):
    def run(low):
        return reconstruct(low, trained(), method, noise=noise)

    assert np.isfinite(run(np.resize(CLEAN, (*shape, 5)))).all()
    assert np.isfinite(run(np.ones((*shape, 5), np.uint8))).all()
    assert not run(np.zeros((*shape, 5))).any()
    with pytest.raises(InvalidInput, match="no-data"):
        run(np.full((*shape, 5), np.nan))


@each_input
@pytest.mark.parametrize("method", ["auto", "block"])
def test_the_expected_error_has_the_right_size_and_ranks_better_than_brightness(low, method):
    job = Reconstruction(low, trained(), method)
    result, expected = np.asarray(job.cube), np.asarray(job.expected_error).ravel()
    real = np.sqrt(((result - TRUTH) ** 2).mean(2)).ravel()
    assert 0.5 < np.linalg.norm(expected) / np.linalg.norm(real) < 2
    assert (
        spearmanr(expected, real).statistic
        > spearmanr(np.linalg.norm(result, axis=2).ravel(), real).statistic
    )


@each_input
def test_the_report_tells_how_much_is_unlike_the_training_data(low):
    odd = low.copy()
    odd[:, :68] *= np.array([1, 0, 3, 0, 1], np.float32)
    assert Reconstruction(low, trained()).report().unfamiliar < 0.15
    assert Reconstruction(odd, trained()).report().unfamiliar == pytest.approx(0.45, abs=0.12)


def test_a_reference_gives_the_metrics_of_the_whole_result(monkeypatch):
    monkeypatch.setattr(plan, "STRIP_BYTES", 1)
    metrics = Reconstruction(CLEAN, trained(), reference=TRUTH).report().metrics
    assert metrics.rmse == pytest.approx(error(reconstruct(CLEAN, trained()), TRUTH), rel=1e-4)


@pytest.mark.parametrize("method", ["auto", "linear", "omp"])
def test_common_parameters_that_a_method_has_no_use_for_change_nothing(method):
    common = {"sparsity": 5, "block_size": 4, "atoms": 8, "seed": 3, "coherence_weight": 0.1}
    np.testing.assert_array_equal(
        reconstruct(CLEAN, trained(), method, **common), reconstruct(CLEAN, trained(), method)
    )


@each_input
@pytest.mark.parametrize("stray", [1e6, np.finfo(np.float32).min])
def test_a_stray_value_spoils_no_distant_pixel(low, stray):
    spoiled, far = low.copy(), np.s_[80:, 80:]
    spoiled[5, 5] = stray
    np.testing.assert_allclose(
        reconstruct(spoiled, trained())[far], reconstruct(low, trained())[far], atol=5e-3
    )


def test_a_bare_pair_still_denoises_and_maps():
    bare = Pair.from_atoms(trained().high_atoms, trained().low_atoms)
    for low in INPUTS.values():
        assert error(reconstruct(low, bare), TRUTH) < 1.02 * error(reconstruct(low, bare, "block-tv"), TRUTH)


@pytest.mark.parametrize(
    ("low", "params", "message"),
    [
        (CLEAN.transpose(2, 0, 1), {}, "layout=chw"),
        (CLEAN[..., :4], {}, "has 4 bands, but the pair has 5"),
        ("scene.tif", {}, "spectralift.read"),
        (CLEAN[0], {}, r"\(rows, columns, bands\)"),
        (CLEAN * [1, 1, np.nan, 1, 1], {}, "band 2 .* wholly no-data"),
        (CLEAN, {"method": "fast"}, "no method 'fast'"),
        (CLEAN, {"method": "omp", "sparsity": 6}, "at most 5"),
        (CLEAN, {"sparsity": 6}, "at most 5"),
        (CLEAN, {"seed": -1}, "seed"),
        (CLEAN, {"noise": "auto"}, "^noise: "),
        (CLEAN, {"method": "omp", "sparsty": 2}, "sparsty"),
        (CLEAN, {"noise": float("nan")}, "noise"),
        (CLEAN, {"noise": [0.1, 0.2]}, "noise has 2 values"),
        (CLEAN, {"reference": TRUTH[:10]}, "same pixels"),
    ],
)
def test_a_wrong_request_is_refused_with_its_cause(low, params, message):
    with pytest.raises(InvalidInput, match=message):
        reconstruct(low, trained(), **params)


def test_bands_are_picked_by_wavelength_or_name_in_any_order():
    high = Cube.from_array(TRUTH, wavelengths=WAVELENGTHS)
    low = Cube.from_array(CLEAN, wavelengths=WAVELENGTHS[::5], band_names=["B1", "B2", "B3", "B4", "B8A"])
    pair = spectralift.train(high, low, atoms=8, iterations=1, network_steps=0)
    shuffled = np.dstack([CLEAN[..., ::-1], np.full(CLEAN.shape[:2], np.nan)])
    for known in (
        {"wavelengths": [*WAVELENGTHS[::-5] + 2, 1600]},
        {"band_names": ["b8a", "B04", "B03", "B02", "B01", "B11"]},
        {"band_names": [f"T33UUU_{name}_20m" for name in ("B8A", "B4", "B3", "B2", "B1", "B11")]},
    ):
        np.testing.assert_array_equal(
            reconstruct(Cube.from_array(shuffled, **known), pair), reconstruct(low, pair)
        )
    with pytest.raises(InvalidInput, match="no band at 550 nm"):
        reconstruct(Cube.from_array(CLEAN, wavelengths=[400, 475, 570, 625, 700]), pair)
    with pytest.raises(InvalidInput, match="no band named B8A"):
        reconstruct(Cube.from_array(CLEAN, band_names=["B1", "B2", "B3", "B4", "B8"]), pair)
