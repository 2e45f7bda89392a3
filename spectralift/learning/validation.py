"""Score every method on pixels that a pair has not learned from."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from spectralift.analysis.metrics import ErrorSums
from spectralift.cubes.cube import Cube, Floats
from spectralift.learning.auto.config import AutoConfig
from spectralift.learning.examples.examples import Examples
from spectralift.learning.examples.folds import cross_errors
from spectralift.methods import SCORED
from spectralift.pairs.linear import fit_linear
from spectralift.pairs.pair import Pair, Score
from spectralift.reconstruction.in_process import reconstruct
from spectralift.sensors.simulation import with_white_noise
from spectralift.survey.cells import evenly

SNRS = (None, 20.0, 10.0)
_MOST_VALUES = 3 << 20
_MOST_SOURCES = 8
_FEW_SAMPLES = 500


def choose_ridge(
    examples: Examples, folds: NDArray[np.int8], config: AutoConfig, random: np.random.Generator
) -> float:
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
    trial: Pair,
    held: Examples,
    config: AutoConfig,
    random: np.random.Generator,
) -> Pair:
    """The pair with each method's scores on the first fold, and with any coder that beats `auto` there.

    They are a trial pair's, whose atoms, linear map and one network were fitted without that fold. The fold
    did have a say in the ridge, the dark level and the networks' weights, so the scores flatter a little.
    """
    clean, noisy = pair.record.clean, pair.record.noisy
    first = pair.corrector and replace(pair.corrector, networks=pair.corrector.networks[:1])
    trial = replace(trial, corrector=first)
    scores = score_methods(
        trial.with_record(clean=clean.replace(networks=min(clean.networks, 1))), held, random
    )
    if trial.mixture:
        # A coder has no prior, and these scores are of pixels like the examples.
        return pair.with_record(validation=scores)
    return pair.with_record(
        validation=scores,
        clean=clean.replace(coder=_better_coder(scores, False, config.coder_lead)),
        noisy=noisy.replace(coder=_better_coder(scores, True, config.coder_lead)),
    )


def score_methods(pair: Pair, held: Examples, random: np.random.Generator) -> list[Score]:
    """Mean scores over the held-out cubes or regions, clean and under white noise."""
    sources = np.unique(held.source[held.chosen.any((1, 2))])
    sources = sources[evenly(len(sources), _MOST_SOURCES)]
    scenes = [_scene(held, source, _MOST_VALUES // len(sources)) for source in sources]
    peak = max(1.0, *(float(np.nanmax(high)) for high, _ in scenes))
    scores, sparsity = [], pair.record.params["sparsity"]
    for snr in SNRS:
        lows = [low if snr is None else with_white_noise(low, snr, random) for _, low in scenes]
        inputs = [
            Cube.from_array(low[:, 0], layout="table") if source in held.tables else Cube.from_array(low)
            for source, low in zip(sources.tolist(), lows, strict=True)
        ]
        for method in SCORED:
            results = (
                reconstruct(cube, pair, method, sparsity=sparsity, check_input=False) for cube in inputs
            )
            metrics = [
                ErrorSums.of(result.reshape(high.shape)[::2], high[::2]).metrics(peak)
                for (high, _), result in zip(scenes, results, strict=True)
            ]
            psnr, sam = (
                [m for m in values if m is not None]
                for values in zip(*((m.psnr, m.sam) for m in metrics), strict=True)
            )
            if psnr and sam:
                scores.append(
                    Score(method=method, snr=snr, psnr=round(np.mean(psnr), 3), sam=round(np.mean(sam), 3))
                )
    return scores


def _better_coder(scores: list[Score], noisy: bool, lead: float) -> str | None:
    """A sparse coder that clearly beat `auto`, as one does on data that is truly sparse in few atoms."""
    means = {
        method: np.mean(found)
        for method in ("auto", "omp", "block", "block-tv")
        if (found := [s.psnr for s in scores if s.method == method and (s.snr is not None) == noisy])
    }
    best = max(means, key=means.__getitem__, default=None)
    return best if best and means[best] > means.get("auto", np.inf) + lead else None


def _scene(held: Examples, source: int, most: int) -> tuple[Floats, Floats]:
    """The truth where held out, and the input, of some rows, or of tiles with no-data between them."""
    own = np.flatnonzero((held.source == source) & held.chosen.any((1, 2)))
    own = own[evenly(len(own), max(1, most // held.high[0].size))]
    if source in held.tables:
        return held.high[own][held.chosen[own]][:, None], held.low[own][held.chosen[own]][:, None]
    high = np.where(held.chosen[own][..., None], held.high[own], np.float32(np.nan))
    # The gap sets the tiles apart, and keeps each on the default block grid.
    gap = [(0, 0), (0, 8 + -(high.shape[1] + 8) % 10), (0, 0), (0, 0)]
    high, low = (np.concatenate(np.pad(side, gap, constant_values=np.nan)) for side in (high, held.low[own]))
    return high, low
