"""Score every method on examples that a pair has not learned from, and set its expected error by them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add

import numpy as np

from spectralift.analysis.metrics import ErrorSums
from spectralift.cubes.cube import Cube, Floats
from spectralift.kernels.threads import in_chunks
from spectralift.learning.auto.config import AutoConfig
from spectralift.learning.examples.examples import Examples
from spectralift.learning.examples.folds import FOLDS, Folds, cross_errors
from spectralift.methods import SCORED
from spectralift.pairs.linear import fit_linear
from spectralift.pairs.pair import Pair, Score
from spectralift.pairs.residuals import fit_residuals
from spectralift.reconstruction.in_process import Reconstruction, reconstruct
from spectralift.sensors.simulation import with_white_noise
from spectralift.survey.cells import evenly

SNRS = (None, 20.0, 10.0)
_FOLD_PIXELS, _FOLD_VALUES = 24_000, 2 << 20
_SIDE = 32
"""Of the squares in which pictures are scored. Many small ones are a fairer sample than a few tiles."""
_FEW_SAMPLES = 500
_FEWEST_SCORED = 12
"""Groups of samples, or pixels of pictures. A score of fewer is mostly chance."""


@dataclass
class _Outcome:
    """Of one fold."""

    sums: dict[tuple[str, float | None], list[ErrorSums]] = field(default_factory=dict)
    """By method and SNR."""
    residuals: list[Floats] = field(default_factory=list)
    """(pixels, many bands) of `auto` on clean input."""
    expected: list[Floats] = field(default_factory=list)
    """The error that it expected at those pixels."""


def choose_ridge(examples: Examples, folds: Folds, config: AutoConfig, random: np.random.Generator) -> float:
    """The ridge whose linear maps do best on the folds that they were not fitted to.

    With few samples the best is partly chance, and too strong a ridge costs more than too weak a one. So
    the next weaker is taken.
    """

    def predict(high: Floats, low: Floats, unseen: Floats) -> list[Floats]:
        return [unseen @ fit_linear(high, low, ridge, examples.response).matrix for ridge in config.ridges]

    errors = cross_errors(examples, folds, predict, random)
    if not len(errors):
        return config.ridges[1]
    return config.ridges[max(0, int(errors.argmin()) - int(examples.chosen.sum() < _FEW_SAMPLES))]


def validated(
    pair: Pair,
    without: Callable[[int, np.random.Generator], Pair],
    examples: Examples,
    folds: Folds,
    config: AutoConfig,
    random: np.random.Generator,
) -> Pair:
    """The pair with its scores, its residuals, a true expected error, and any coder that beats `auto`.

    Each fold is scored by the trial pair that `without` fits to the others. The fold did have a say in the
    ridge and the dark level, and the trial pair has fewer examples and networks: the two about cancel.
    """
    distinct = folds.samples if folds.samples == folds.groups else int(examples.chosen.sum())
    scored, randoms = folds.groups >= FOLDS and distinct >= _FEWEST_SCORED, random.spawn(FOLDS)

    def try_fold(fold: int, _: int) -> _Outcome:
        held = examples.only(examples.chosen & (folds.of == fold))
        return _tried(without(fold, randoms[fold]), held, scored, randoms[fold])

    outcomes = in_chunks(try_fold, min(folds.groups, FOLDS), 1) if folds.groups > 1 else []
    if outcomes:
        residuals = np.concatenate([part for outcome in outcomes for part in outcome.residuals])
        expected = np.concatenate([part for outcome in outcomes for part in outcome.expected])
        pair = _recalibrated(pair, _rms(residuals) / (_rms(expected) or np.inf))
    else:
        residuals = examples.pixels(1, random)[0]  # Nothing tells how another spectrum would differ.
    pair = replace(pair, residuals=fit_residuals(residuals[:: residuals.size // _FOLD_VALUES + 1], random))
    scores = _scores(outcomes, pair.record.reflectance) if scored else []
    said = _in_words(scores, folds, pair.record.reflectance)
    pair = pair.with_record(
        validation=scores, held_out_groups=folds.groups, decisions=(*pair.record.decisions, said)
    )
    if pair.mixture:
        return pair  # A coder has no prior, and these scores are of pixels like the examples.
    return pair.with_record(
        clean=pair.record.clean.replace(coder=_better_coder(scores, False, config.coder_lead)),
        noisy=pair.record.noisy.replace(coder=_better_coder(scores, True, config.coder_lead)),
    )


def _tried(trial: Pair, held: Examples, scored: bool, random: np.random.Generator) -> _Outcome:
    outcome, settings = _Outcome(), {"sparsity": trial.record.params["sparsity"], "check_input": False}
    for high, low, table in _scenes(held):
        at = np.flatnonzero(np.isfinite(high[..., 0]))
        at = at[:: len(at) * high.shape[2] * 16 // _FOLD_VALUES | 1]
        truth = high.reshape(-1, high.shape[2])[at]
        for snr in SNRS if scored else SNRS[:1]:
            values = low if snr is None else with_white_noise(low, snr, random)
            cube = Cube.from_array(values[:, 0], layout="table") if table else Cube.from_array(values)
            for method in SCORED if scored else ("auto",):
                if method == "auto" and snr is None:
                    job = Reconstruction(cube, trial, expected_error=True, **settings)
                    result = np.asarray(job.cube).reshape(-1, high.shape[2])[at]
                    outcome.residuals.append(np.nan_to_num(result - truth))
                    outcome.expected.append(np.nan_to_num(np.asarray(job.expected_error).ravel()[at]))
                else:
                    result = reconstruct(cube, trial, method, **settings).reshape(-1, high.shape[2])[at]
                outcome.sums.setdefault((method, snr), []).append(ErrorSums.of(result, truth))
    return outcome


def _scenes(held: Examples) -> Iterator[tuple[Floats, Floats, bool]]:
    """The truth where it is held out, the input, and whether they are a table: of rows, and of pictures."""
    most = min(_FOLD_PIXELS, _FOLD_VALUES // held.high.shape[3])
    table = np.isin(held.source, list(held.tables))[:, None, None]
    rows, pictures = held.chosen & table, held.chosen & ~table
    share = rows.sum() / held.chosen.sum()
    if rows.any():
        at = tuple(np.argwhere(rows)[evenly(int(rows.sum()), max(1, int(most * share)))].T)
        yield held.high[at][:, None], held.low[at][:, None], True
    if pictures.any():
        height, width = np.minimum(pictures.shape[1:], _SIDE)
        starts = np.arange(0, pictures.shape[1], height), np.arange(0, pictures.shape[2], width)
        filled = np.logical_or.reduceat(np.logical_or.reduceat(pictures, starts[0], 1), starts[1], 2)
        squares = np.argwhere(filled) * (1, height, width)
        squares = squares[evenly(len(squares), max(1, int(most * (1 - share)) // (height * width)))]
        # The gaps set the squares apart, and keep each on the default block grid.
        shape = len(squares), height + 8 + -(height + 8) % 10, width
        high, low = (np.full((*shape, side.shape[3]), np.nan, np.float32) for side in (held.high, held.low))
        for number, (tile, top, left) in enumerate(squares):
            square = np.s_[tile, top : top + height, left : left + width]
            down, across = pictures[square].shape
            high[number, :down, :across] = np.where(pictures[square][..., None], held.high[square], np.nan)
            low[number, :down, :across] = held.low[square]
        yield np.concatenate(high), np.concatenate(low), False


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.square(values, dtype=np.float64).mean()))


def _recalibrated(pair: Pair, factor: float) -> Pair:
    """The pair with `factor` times the error that it expects of maps fitted to its examples.

    Their own residuals flatter them, the more so the fewer they are. Networks measure their error themselves.
    """
    if pair.corrector:
        return pair
    if mixture := pair.mixture:
        unexplained = mixture.unexplained * mixture.basis.any(0).sum() * mixture.from_examples
        variances = mixture.variances + (max(factor, 1) ** 2 - 1) * unexplained
        return replace(pair, mixture=replace(mixture, variances=variances.astype(np.float32)))
    corrector = pair.calibration.corrector * np.float32(factor)
    return replace(pair, calibration=replace(pair.calibration, corrector=corrector))


def _scores(outcomes: list[_Outcome], white: float | None) -> list[Score]:
    """Of all the folds' pixels together."""
    scores = []
    for method, snr in outcomes[0].sums:
        found = reduce(add, (sums for outcome in outcomes for sums in outcome.sums[method, snr])).metrics(
            white
        )
        if found.psnr is not None and found.sam is not None:
            figures = {"psnr": round(found.psnr, 3), "sam": round(found.sam, 3), "rmse": found.rmse}
            scores.append(Score(method=method, snr=snr, peak=found.peak, pixels=found.pixels, **figures))
    return scores


def _in_words(scores: list[Score], folds: Folds, white: float | None) -> str:
    kinds = {"whole file": folds.files, "picture region": folds.regions, "distinct sample": folds.samples}
    groups = " and ".join(f"{count} {kind}{'s' * (count > 1)}" for kind, count in kinds.items() if count)
    score = next((score for score in scores if score.method == "auto" and score.snr is None), None)
    if score is None:
        return f"The pair has no score, since its examples are too few or too alike: {groups}."
    units = f"reflectance from 0 to {white:g}" if white else "the examples' units"
    return (
        f"Validation held out {groups} in turn, and scored {score.pixels:,} spectra. The root mean square "
        f"error was {float(f'{score.rmse:.2g}'):g} in {units}, and PSNR's peak is {score.peak:.4g}."
    ) + " Other scenes will do worse than other regions of the same scene." * bool(folds.regions)


def _better_coder(scores: list[Score], noisy: bool, lead: float) -> str | None:
    """A sparse coder that clearly beat `auto`, as one does on data that is truly sparse in few atoms."""
    means = {
        method: np.mean(found)
        for method in ("auto", "omp", "block", "block-tv")
        if (found := [s.psnr for s in scores if s.method == method and (s.snr is not None) == noisy])
    }
    best = max(means, key=means.__getitem__, default=None)
    return best if best and means[best] > means.get("auto", np.inf) + lead else None
