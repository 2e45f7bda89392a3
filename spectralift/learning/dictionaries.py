"""Dictionaries from arrays: a coupled pair from patches, or a single one from plain signals."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.coding.request import checked_sparsity
from spectralift.cubes.cube import Floats
from spectralift.errors import InvalidInput
from spectralift.learning.loop import Learner, alternate
from spectralift.learning.params import Core1Params, TrainingParams, TvAdmmParams, parse_training_params
from spectralift.learning.pursuit import core_learner, ksvd_learner
from spectralift.learning.shrinkage import shrink
from spectralift.learning.tv_admm import tv_admm_learner
from spectralift.progress import OnProgress, ignore_progress


def learn_pair(
    high: Floats,
    low: Floats,
    method: str,
    params: TrainingParams,
    noise: tuple[Floats, Floats],
    on_progress: OnProgress = ignore_progress,
) -> tuple[Floats, Floats, list[float]]:
    """Atoms (many bands, atoms) and (few bands, atoms) in the patches' units, and each round's objective.

    `high` and `low` are (patches, rows, columns, bands), with NaN at masked pixels. `noise` is each side's
    standard deviation by band.
    """
    high_bands, low_bands = high.shape[-1], low.shape[-1]
    patches = np.concatenate([high, low], axis=-1, dtype=np.float32)
    _mask_whole_pixels(patches)
    scales = _band_rms(patches)
    # Every band counts alike within its side, and the sides count alike whatever their numbers of bands.
    shares = np.repeat([0.5 / high_bands, 0.5 / low_bands], [high_bands, low_bands])
    scales /= np.sqrt(shares * len(shares))
    divisors = np.where(scales > 0, scales, np.inf)
    patches /= divisors.astype(np.float32)
    level = float(np.sqrt(np.mean((np.concatenate(noise) / divisors) ** 2)))
    atoms, objectives = alternate(_learner(patches, low_bands, level, params), params, on_progress)
    shrink(atoms, patches, low_bands, _sparsity(params, low_bands), params.shrinkage)
    high_atoms, low_atoms = np.split(np.ascontiguousarray((atoms * scales).T, np.float32), [high_bands])
    return high_atoms, low_atoms, objectives


def learn_dictionary(
    signals: ArrayLike, method: str = "core-2", *, on_progress: OnProgress = ignore_progress, **params: Any
) -> Floats:
    """Unit atoms (length, atoms) that code the rows of `signals` (count, length) sparsely.

    Rows with a non-finite value are left out. `tv-admm` chains each `block_size`² consecutive rows.
    """
    settings = parse_training_params(method, params)
    if unused := sorted(params.keys() & {"patches", "shrinkage", "network_steps"}):
        raise InvalidInput(f"Only a pair's training takes {' or '.join(unused)}.", "invalid_parameter")
    try:
        values = np.asarray(signals)
    except ValueError:
        raise InvalidInput("The signals differ in length. Give one signal a row.") from None
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise InvalidInput(
            f"The signals are {values.dtype} with shape {values.shape}. Give real numbers, one signal a row."
        )
    count, length = values.shape
    settings = settings.replace(sparsity=_sparsity(settings, length))
    chain = min(count, settings.block_size**2)
    patches = np.full((-(-count // chain), 1, chain, length), np.nan, np.float32)
    patches.reshape(-1, length)[:count] = values
    _mask_whole_pixels(patches)
    scale = float(np.sqrt(np.mean(_band_rms(patches) ** 2)))
    if scale == 0:
        raise InvalidInput("Every signal is zero or has a non-finite value, so there is nothing to learn.")
    patches /= scale
    learner = _learner(patches, length, (settings.noise or 0.0) / scale, settings)
    return np.ascontiguousarray(alternate(learner, settings, on_progress)[0].T)


def _mask_whole_pixels(patches: Floats) -> None:
    patches[~np.isfinite(np.einsum("...b->...", patches))] = np.nan


def _valid_pixels(patches: Floats) -> Floats:
    pixels = patches.reshape(-1, patches.shape[-1])
    masked = np.isnan(pixels[:, 0])
    return pixels[~masked] if masked.any() else pixels


def _band_rms(patches: Floats) -> np.ndarray:
    pixels = _valid_pixels(patches)
    return np.sqrt(np.einsum("ij,ij->j", pixels, pixels, dtype=np.float64) / max(1, len(pixels)))


def _sparsity(params: TrainingParams, low_bands: int) -> int:
    return checked_sparsity(params.sparsity, low_bands, params.atoms)


def _learner(patches: Floats, low_bands: int, noise: float, params: TrainingParams) -> Learner:
    if isinstance(params, TvAdmmParams):
        return tv_admm_learner(patches, low_bands, noise, params)
    signals, sparsity = _valid_pixels(patches), _sparsity(params, low_bands)
    if isinstance(params, Core1Params):
        return core_learner(signals, low_bands, sparsity, params)
    return ksvd_learner(signals, low_bands, sparsity, params)
