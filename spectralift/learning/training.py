"""Train a pair: sample the cubes, learn the dictionaries, and fit and validate `linear` and `auto`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectralift.basics import band_gains, fit_basics, fit_linear
from spectralift.coding.noise import Statistics
from spectralift.coding.request import checked_sparsity
from spectralift.cubes.cube import Cube, Floats, as_cube, one_or_several
from spectralift.cubes.sensors import Sensor, name_as_fields
from spectralift.errors import InvalidInput
from spectralift.kernels.threads import one_blas_thread
from spectralift.learning.cleaning import denoise_noisy_cubes, survey
from spectralift.learning.dark import fit_dark, shift
from spectralift.learning.dictionaries import learn_pair
from spectralift.learning.examples import Examples, gather_examples
from spectralift.learning.folds import assign_folds
from spectralift.learning.lessons import prepare_lessons
from spectralift.learning.networks import default_steps, train_team
from spectralift.learning.params import TrainingParams
from spectralift.learning.request import check_training
from spectralift.learning.validation import better_coder, choose_ridge, score_methods
from spectralift.pair import CLEAN_BELOW, Choice, Pair, PairRecord, Side, coherence
from spectralift.progress import OnProgress, Progress, ignore_progress

_LINEAR_VALUES = 4 << 20
"""Of the many-band side, that a linear map is fitted to."""

Cubes = Cube | Sequence[Cube | ArrayLike] | ArrayLike


@one_blas_thread()
def train(
    high: Cubes,
    low: Cubes | None = None,
    *,
    sensor: Sensor | Mapping[str, Any] | str | None = None,
    method: str = "tv-admm",
    on_progress: OnProgress = ignore_progress,
    **params: Any,
) -> Pair:
    """Learn a pair from many-band cubes and either their few-band twins or a sensor.

    Cubes are (rows, columns, bands), alone or in lists. `sensor` is a built-in name or a `Sensor`'s fields.
    """
    many, few = _listed(high), None if low is None else _listed(low)
    seen_by = None if sensor is None else Sensor.parse(name_as_fields(sensor))
    infos = None if few is None else [cube.info for cube in few]
    parsed = check_training([cube.info for cube in many], infos, seen_by, method, params)
    random = np.random.default_rng(parsed.seed)
    examples, found = gather_examples(many, few, seen_by, random, on_progress)
    parsed = parsed.replace(sparsity=checked_sparsity(parsed.sparsity, found.low.bands, parsed.atoms))
    if len(found.low.constant) == found.low.bands and not np.nan_to_num(examples.low).any():
        raise InvalidInput(
            "The training cubes are zero in every band that the sensor sees.", "no_valid_pixels"
        )
    folds, held_out = assign_folds(examples, random)
    seen, held = (examples.only(examples.chosen & part) for part in (folds != 0, folds == 0))
    # The dictionaries learn from the cubes as they came: Algorithm 1 has its own way with noise.
    patches = examples.patches(parsed.patches, parsed.block_size, random)
    trial_patches = seen.patches(-(-parsed.patches // 3), parsed.block_size, random)
    denoised, noise = denoise_noisy_cubes(examples, parsed.noise)
    high_atoms, low_atoms, objectives = learn_pair(*patches, method, parsed, noise, on_progress)
    del patches
    dark = fit_dark(examples, folds, random)
    shift(examples, dark, -1)
    surveys, ridge = survey(examples.low, examples), choose_ridge(examples, folds, random)
    record = PairRecord(
        atoms=parsed.atoms,
        low=Side(bands=len(low_atoms)),
        high=Side(bands=len(high_atoms)),
        coherence=coherence(low_atoms),
        method=method,
        params=parsed.model_dump(mode="json"),
        sensor=found.sensor,
        outliers=found.outliers,
        clean_below=_clean_below(surveys, low_atoms),
        denoised_cubes=denoised,
        held_out=held_out,
        history={"dictionary": objectives},
    )
    basics = fit_basics(*_linear_sample(examples, random), ridge, examples.response)
    pair = Pair(high_atoms, low_atoms, record, basics | dark)
    for noisy in (False, True):
        pair = _with_networks(pair, examples, folds, surveys, noisy, parsed, random, on_progress)
    if seen.chosen.any() and held.chosen.any():
        on_progress(Progress(stage="validation", done=0, total=1))
        quick = parsed.replace(iterations=-(-parsed.iterations // 2))
        trial_atoms = learn_pair(*trial_patches, method, quick, noise)[:2]
        trial_linear = fit_linear(*_linear_sample(seen, random), ridge, examples.response)
        shift(examples, dark, 1)
        pair = _validated(pair, trial_atoms, trial_linear, held, random)
    return _on_all_bands(pair, found.high, found.low)


def _listed(cubes: Cubes) -> list[Cube]:
    return [as_cube(cube) for cube in one_or_several(cubes)]


def _linear_sample(examples: Examples, random: np.random.Generator) -> tuple[Floats, Floats]:
    return examples.pixels(max(40_000, _LINEAR_VALUES // examples.high.shape[3]), random)


def _clean_below(surveys: dict[int, Statistics], low_atoms: Floats) -> float:
    """Clean cubes have some noise, and texture that passes for it. A noisy input has clearly more."""
    shares = [statistics.share(low_atoms) for statistics in surveys.values()]
    return max(CLEAN_BELOW, min(3 * max(shares), 10 * float(np.median(shares))))


def _with_networks(
    pair: Pair,
    examples: Examples,
    folds: NDArray[np.int8],
    surveys: dict[int, Statistics],
    noisy: bool,
    params: TrainingParams,
    random: np.random.Generator,
    on_progress: OnProgress,
) -> Pair:
    """The pair with networks for input of one condition, if any could be trained."""
    name = "noisy" if noisy else "clean"
    steps = (
        default_steps(int(examples.chosen.sum())) if params.network_steps is None else params.network_steps
    )

    def report(done: int, loss: float) -> None:
        on_progress(Progress(stage=f"{name} networks", done=done, total=steps, objective=loss))

    lessons = prepare_lessons(examples, folds, surveys, pair.arrays, noisy, random) if steps else None
    team = train_team(lessons, noisy, pair.record.low.bands, steps, random, report) if lessons else None
    if lessons is None or team is None:
        return pair
    choice = team.choice
    if pair.record.held_out == "regions" and not noisy:
        choice = _cautious(choice, pair.record.low.bands)
    basis = _before_map(lessons.basis, pair.arrays["linear"]) if noisy else lessons.basis
    arrays = {f"{name}_networks": team.networks, f"{name}_basis": basis, f"{name}_trust": team.trust}
    record = pair.record.replace(
        history=pair.record.history | {f"{name} networks": team.losses},
        **{name: choice},
    )
    return replace(pair, record=record, arrays=pair.arrays | arrays)


def _cautious(choice: Choice, bands: int) -> Choice:
    """Regions of one scene flatter the networks. With many bands, an unfamiliar pixel shows as such and is
    spared their correction. With few, nearly every pixel looks familiar, so the weight itself is held down.
    """
    return Choice(networks=choice.networks, weight=min(choice.weight, (bands - 1) / 8))


def _before_map(spectra: Floats, linear: Floats) -> Floats:
    """The few-band spectra that the linear map takes to these."""
    gains = band_gains(linear.T)
    return (spectra @ np.linalg.pinv(linear / gains[:, None], 1e-6) / gains).astype(np.float32)


def _validated(
    pair: Pair, atoms: tuple[Floats, Floats], linear: Floats, held: Examples, random: np.random.Generator
) -> Pair:
    """Score a trial pair that has not seen the first fold: its atoms, its linear map and one network."""
    arrays = {name: array[:1] if name.endswith("_networks") else array for name, array in pair.arrays.items()}
    choices = {"clean": pair.record.clean, "noisy": pair.record.noisy}
    alone = {
        name: Choice(networks=min(choice.networks, 1), weight=choice.weight)
        for name, choice in choices.items()
    }
    scores = score_methods(
        Pair(*atoms, pair.record.replace(**alone), arrays | {"linear": linear}), held, random
    )
    decided = {
        name: choice.replace(coder=better_coder(scores, name == "noisy")) for name, choice in choices.items()
    }
    return replace(pair, record=pair.record.replace(validation=scores, **decided))


def _on_all_bands(pair: Pair, high: Side, low: Side) -> Pair:
    """Describe the bands, and put zeros in the places of those that training lacked."""
    known = np.setdiff1d(np.arange(high.bands), high.missing)

    def widened(array: Floats) -> Floats:
        whole = np.zeros((*array.shape[:-1], high.bands), np.float32)
        whole[..., known] = array
        return whole

    arrays = {
        name: widened(a) if name in ("linear", "clean_basis", "high_dark") else a
        for name, a in pair.arrays.items()
    }
    if "response" in arrays:
        arrays["response"] = widened(arrays["response"].T).T.copy()
    return Pair(
        widened(pair.high_atoms.T).T.copy(), pair.low_atoms, pair.record.replace(high=high, low=low), arrays
    )
