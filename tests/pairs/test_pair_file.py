import io
import json
from pathlib import Path

import numpy as np
import pytest

from spectralift import InvalidInput, Pair, Reconstruction, reconstruct
from tests.coders.auto.scenes import noisy, scene, seen, trained

TRUTH = scene(100, 40, 40)
RELEASED = Path(__file__).with_name("format-1")


def saved(**changes):
    file = io.BytesIO()
    trained().save(file)
    file.seek(0)
    arrays = {name: array for name, array in (dict(np.load(file)) | changes).items() if array is not None}
    np.savez(file := io.BytesIO(), **arrays)
    file.seek(0)
    return file


def test_a_saved_pair_gives_the_same_results(tmp_path):
    trained().save(tmp_path / "pair.npz")
    pair, low = Pair.load(tmp_path / "pair.npz"), noisy(seen(TRUTH), 0.04)
    assert pair.record == trained().record
    np.testing.assert_array_equal(reconstruct(low, pair), reconstruct(low, trained()))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"low_atoms": None}, "high_atoms and low_atoms"),
        ({"clean_networks": np.zeros((4, 10, 32))}, "clean_networks"),
        ({"clean_basis": None}, "clean_basis"),
        ({"linear": np.full((5, 21), np.nan)}, "finite"),
        ({"whitening": np.zeros((5, 5))}, "whitening"),
        ({"clean_networks": None, "clean_basis": None}, "clean_networks and clean_basis are missing"),
        ({"low_dark": np.ones(5)}, "high_dark is missing"),
        ({"residual_rest": -np.ones(21)}, "negative variance"),
        ({"notes": np.ones(5)}, "none of its parts: notes"),
        ({"record": "{"}, "record cannot be read"),
        ({"record": '{"format_version": 4}'}, "format_version"),
        ({"record": np.array([{}], object)}, "damaged"),
        ({"record": None, "low_atoms": np.ones((5, 3))}, "same number of atoms"),
    ],
)
def test_a_pair_file_that_is_not_sound_is_refused(changes, message):
    with pytest.raises(InvalidInput, match=message):
        Pair.load(saved(**changes))


@pytest.mark.parametrize("factor", [0, -1, 1e-30, 1e10, 1e20, 1e33])
def test_whichever_array_is_scaled_the_pair_is_refused_or_its_results_are_finite(factor):
    for name, array in trained().arrays.items():
        try:
            pair = Pair.load(saved(**{name: array.astype(np.float64) * factor}))
        except InvalidInput:
            continue
        for method, noise in (("auto", 0), ("auto", 0.04), ("omp", 0), ("linear", 0)):
            job = Reconstruction(seen(TRUTH)[:8, :8], pair, method, noise=noise, check_input=False)
            assert np.isfinite(np.asarray(job.cube)).all(), (name, method)
            assert np.isfinite(np.asarray(job.expected_error)).all(), (name, method)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"params": {"sparsity": "six"}}, "sparsity"),
        ({"params": {"sparsity": 6}}, "from 1 to 5"),
        ({"high": {"bands": 21, "missing": list(range(21))}}, "every band"),
    ],
)
def test_a_record_that_would_fail_every_job_is_refused(changes, message):
    with pytest.raises(InvalidInput, match=message):
        Pair.load(saved(record=json.dumps(trained().record.model_dump() | changes)))


def test_bare_atoms_whose_map_would_overflow_are_refused():
    with pytest.raises(InvalidInput, match="overflow"):
        Pair.from_atoms(np.eye(4) * 1e30, np.eye(2, 4) * 1e-30)


@pytest.mark.parametrize("condition", ["clean", "noisy"])
@pytest.mark.parametrize("method", ["auto", "linear", "block-tv"])
def test_a_pair_of_format_1_gives_what_release_0_1_gave(condition, method, tmp_path):
    """Never write these files anew: they stand for what users have stored."""
    released, results = Pair.load(RELEASED / "pair.npz"), np.load(RELEASED / "results.npz")
    assert released.dark
    assert released.record.clean.weight * released.record.noisy.weight > 0
    released.save(tmp_path / "again.npz")
    for pair in (released, Pair.load(tmp_path / "again.npz")):
        job = Reconstruction(results[condition], pair, method)
        result, before = np.asarray(job.cube), results[f"{condition} {method}"]
        if (condition, method) == ("noisy", "auto"):  # That release denoised with a network.
            now, then = (np.nanmean((each - results["clean auto"]) ** 2) for each in (result, before))
            assert now < 1.1 * then
        else:
            np.testing.assert_allclose(result, before, atol=2e-4)
        errors, slack = results[f"{condition} {method} error"], 0.35 * (condition == "noisy")
        np.testing.assert_allclose(np.asarray(job.expected_error), errors, slack, atol=2e-4)
