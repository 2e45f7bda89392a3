"""Dictionaries from arrays: a coupled pair from patches, or a single one from plain signals."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.cube import Floats
from spectralift.errors import InvalidInput
from spectralift.learning.loop import Learner, alternate
from spectralift.learning.params import Core1Params, TrainingParams, TvAdmmParams, parse_training_params
from spectralift.learning.pursuit import core_learner, ksvd_learner
from spectralift.learning.tv_admm import tv_admm_learner
from spectralift.progress import OnProgress, ignore_progress

_LOW_SHARE = 0.5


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
    scales = _band_rms(patches)
    # Every band counts alike within its side, and the sides count alike whatever their numbers of bands.
    shares = np.repeat([(1 - _LOW_SHARE) / high_bands, _LOW_SHARE / low_bands], [high_bands, low_bands])
    scales /= np.sqrt(shares * len(shares))
    divisors = np.where(scales > 0, scales, np.inf)
    patches /= divisors.astype(np.float32)
    level = float(np.sqrt(np.mean((np.concatenate(noise) / divisors) ** 2)))
    atoms, objectives = alternate(_learner(patches, low_bands, level, params), params, on_progress)
    high_atoms, low_atoms = np.split(np.ascontiguousarray((atoms * scales).T, np.float32), [high_bands])
    return high_atoms, low_atoms, objectives


def learn_dictionary(
    signals: ArrayLike, method: str = "core-2", *, on_progress: OnProgress = ignore_progress, **params: Any
) -> Floats:
    """Unit atoms (length, atoms) that code the rows of `signals` (count, length) sparsely.

    Rows with a non-finite value are left out. `tv-admm` takes each `block_size`² consecutive rows as one chain.
    """
    settings = parse_training_params(method, params)
    values = np.asarray(signals)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise InvalidInput(
            f"The signals are {values.dtype} with shape {values.shape}. Give real numbers, one signal a row."
        )
    count, length = values.shape
    if (settings.sparsity or 0) > min(length, settings.atoms):
        raise InvalidInput(
            f"sparsity is {settings.sparsity}, but there are {settings.atoms} atoms of length {length}. "
            f"Use {min(length, settings.atoms)} or less.",
            "invalid_parameter",
        )
    chain = min(count, settings.block_size**2)
    patches = np.full((-(-count // chain), 1, chain, length), np.nan, np.float32)
    patches.reshape(-1, length)[:count] = values
    scale = float(np.sqrt(np.mean(_band_rms(patches) ** 2)))
    if scale == 0:
        raise InvalidInput("Every signal is zero or has a non-finite value, so there is nothing to learn.")
    patches /= scale
    learner = _learner(patches, length, (settings.noise or 0.0) / scale, settings)
    return np.ascontiguousarray(alternate(learner, settings, on_progress)[0].T)


def _valid_pixels(patches: Floats) -> Floats:
    pixels = patches.reshape(-1, patches.shape[-1])
    finite = np.isfinite(pixels)
    return pixels if finite.all() else pixels[finite.all(axis=1)]


def _band_rms(patches: Floats) -> np.ndarray:
    pixels = _valid_pixels(patches)
    return np.sqrt(np.einsum("ij,ij->j", pixels, pixels, dtype=np.float64) / max(1, len(pixels)))


def _learner(patches: Floats, low_bands: int, noise: float, params: TrainingParams) -> Learner:
    if isinstance(params, TvAdmmParams):
        return tv_admm_learner(patches, low_bands, noise, params)
    signals, sparsity = _valid_pixels(patches), params.sparsity or min(6, low_bands, params.atoms)
    if isinstance(params, Core1Params):
        return core_learner(signals, low_bands, sparsity, params)
    return ksvd_learner(signals, low_bands, sparsity, params)
