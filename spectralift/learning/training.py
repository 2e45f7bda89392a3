"""Train a pair, as a row of stages. Each stage returns its part, and changes nothing that it is given."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.cube import Cube, Floats, as_cube, one_or_several
from spectralift.errors import InvalidInput
from spectralift.kernels.threads import one_blas_thread
from spectralift.learning.auto.config import DEFAULT, AutoConfig
from spectralift.learning.auto.ensemble import with_corrector
from spectralift.learning.auto.training_set import Material
from spectralift.learning.dark import fit_dark, without_dark
from spectralift.learning.dictionaries.learn import learn_pair
from spectralift.learning.examples.cleaning import denoised, find_noise, survey
from spectralift.learning.examples.examples import Examples, Findings
from spectralift.learning.examples.folds import FOLDS, assign_folds
from spectralift.learning.examples.gathering import gather_examples
from spectralift.learning.prior import choose_prior, train_on_prior, with_prior
from spectralift.learning.request import check_training
from spectralift.learning.validation import choose_ridge, validated
from spectralift.methods.learners import TrainingParams
from spectralift.pairs.calibration import fit_linear_error
from spectralift.pairs.dictionaries import Dictionaries
from spectralift.pairs.familiarity import fit_familiarity
from spectralift.pairs.linear import fit_linear
from spectralift.pairs.pair import CLEAN_BELOW, Pair, PairRecord, Side, coherence
from spectralift.prior.config import DEFAULT_PRIOR, PriorConfig
from spectralift.prior.fitting import fit_density
from spectralift.progress import OnProgress, Progress, ignore_progress
from spectralift.rounding import ceil_div
from spectralift.sensors.sensor import Sensor
from spectralift.survey.noise import Statistics

_LINEAR_VALUES = 4 << 20
"""Of the many-band side, that a linear map is fitted to."""
_TRIAL_PIXELS = 10_000

Cubes = Cube | Sequence[Cube | ArrayLike] | ArrayLike


@one_blas_thread()
def train(
    high: Cubes | None = None,
    low: Cubes | None = None,
    *,
    sensor: Sensor | Mapping[str, Any] | str | None = None,
    method: str = "tv-admm",
    on_progress: OnProgress = ignore_progress,
    **params: Any,
) -> Pair:
    """Learn a pair from many-band cubes and either their few-band twins or a sensor.

    Cubes are (rows, columns, bands), alone or in lists. `sensor` is a built-in name or a `Sensor`'s fields.
    With a sensor alone, the pair is made from the prior.
    """
    many, few = [] if high is None else _listed(high), None if low is None else _listed(low)
    seen_by = None if sensor is None else Sensor.parse(sensor)
    parsed = check_training(many, few, seen_by, method, params)
    if seen_by and not many:
        return train_on_prior(seen_by, method, parsed, on_progress)
    random = np.random.default_rng(parsed.seed)
    examples, found = gather_examples(many, few, seen_by, random, on_progress, parsed.wavelengths)
    return fit_pair(examples, found, method, parsed, random, on_progress)


@one_blas_thread()
def fit_pair(
    examples: Examples,
    found: Findings,
    method: str,
    params: TrainingParams,
    random: np.random.Generator,
    on_progress: OnProgress = ignore_progress,
    config: AutoConfig = DEFAULT,
    prior_config: PriorConfig = DEFAULT_PRIOR,
) -> Pair:
    """Run every stage on examples that have been gathered."""
    params = params.replace(sparsity=params.sparsity_for(found.low.bands))
    # Pixels that are zero in every band teach nothing, and would flatter a score.
    lit = examples.chosen & examples.low.any(3)
    if not lit.any():
        raise InvalidInput(
            "The training cubes are zero in every band that the sensor sees.", "no_valid_pixels"
        )
    folds = assign_folds(examples.only(lit), random)
    noise = find_noise(examples, params.noise)

    def learn(
        part: Examples, params: TrainingParams, random: np.random.Generator, report: OnProgress
    ) -> tuple[Dictionaries, list[float]]:
        # The dictionaries learn from the cubes as they came: Algorithm 1 has its own way with noise.
        patches = part.patches(params.patches, params.block_size, random)
        high, low, objectives = learn_pair(*patches, method, params, noise.deviations, report)
        return Dictionaries(high, low), objectives

    dictionaries, objectives = learn(examples, params, random, on_progress)
    clean = denoised(examples, noise)
    # A generator of its own keeps the other stages' draws the same, whether or not the prior applies.
    sample = _linear_sample(clean, np.random.default_rng(params.seed))[0]
    prior, decision = choose_prior(sample, found, clean.response, params, prior_config)
    dark = None if prior else fit_dark(clean, folds, config, random)
    signal = without_dark(clean, dark)
    surveys, ridge = survey(signal.low, signal), choose_ridge(signal, folds, config, random)
    high, low = _linear_sample(signal, random)
    linear, familiarity = fit_linear(high, low, ridge, signal.response), fit_familiarity(low)
    record = PairRecord(
        atoms=params.atoms,
        low=Side(bands=low.shape[1]),
        high=Side(bands=high.shape[1]),
        coherence=coherence(dictionaries.low),
        method=method,
        params=params.model_dump(mode="json"),
        sensor=found.sensor,
        light=found.light,
        outliers=found.outliers,
        clean_below=_clean_below(surveys, dictionaries.low),
        denoised_cubes=len(noise.sources),
        held_out=folds.kind,
        history={"dictionary": objectives},
        non_negative=bool(
            np.quantile(sample[:: len(sample) // 4096 + 1], 0.005) >= -0.02 * np.abs(sample).mean()
        ),
        decisions=(*found.decisions, decision),
    )
    calibration = fit_linear_error(high, low, linear, familiarity)
    density = None if prior else fit_density(low)
    pair = Pair(record, dictionaries, linear, familiarity, calibration, dark=dark, density=density)
    material = Material(signal, folds.of, surveys, linear, familiarity.whitening, config)
    pair = pair.with_record(level=material.level)
    if not prior or low.shape[1] < prior_config.local_maps_from:
        pair = with_corrector(pair, material, params.network_steps, random, on_progress)
    on_progress(Progress(stage="validation", done=0, total=1))
    quick = params.replace(patches=ceil_div(params.patches, 5), iterations=ceil_div(params.iterations, 4))
    # The pair's own prior holds some of its examples.
    alone = replace(prior_config, example_share=0, spectra=prior_config.spectra // 4)
    asked = params.replace(prior=prior and prior.name)
    blind_prior = prior and choose_prior(sample, found, clean.response, asked, alone)[0]

    def without(fold: int, random: np.random.Generator) -> Pair:
        seen = lit & (folds.of != fold)
        many, few = signal.only(seen).pixels(_TRIAL_PIXELS, random)
        corrector = pair.corrector and replace(pair.corrector, networks=pair.corrector.networks[fold::FOLDS])
        trial = replace(
            pair,
            dictionaries=learn(examples.only(seen), quick, random, ignore_progress)[0],
            linear=fit_linear(many, few, ridge, signal.response),
            corrector=corrector,
        )
        choice = pair.record.clean.replace(networks=pair.record.clean.networks // FOLDS)
        return with_prior(trial.with_record(clean=choice), blind_prior, many)

    whole = validated(with_prior(pair, prior, sample), without, clean.only(lit), folds, config, random)
    return _on_all_bands(whole, found.high, found.low)


def _listed(cubes: Cubes) -> list[Cube]:
    return [as_cube(cube) for cube in one_or_several(cubes)]


def _linear_sample(examples: Examples, random: np.random.Generator) -> tuple[Floats, Floats]:
    return examples.pixels(max(40_000, _LINEAR_VALUES // examples.high.shape[3]), random)


def _clean_below(surveys: dict[int, Statistics], low_atoms: Floats) -> float:
    """Clean cubes have some noise, and texture that passes for it. A noisy input has clearly more."""
    shares = [statistics.share(low_atoms) for statistics in surveys.values()]
    return max(CLEAN_BELOW, min(3 * max(shares), 10 * float(np.median(shares))))


def _on_all_bands(pair: Pair, high: Side, low: Side) -> Pair:
    """Describe the bands, and put zeros in the places of those that training lacked."""
    known = np.setdiff1d(np.arange(high.bands), high.missing)
    parts: dict[str, Any] = {name: part.spread_over(high.bands, known) for name, part in pair.parts.items()}
    return replace(pair, **parts).with_record(high=high, low=low)
