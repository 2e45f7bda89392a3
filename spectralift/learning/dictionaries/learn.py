"""Dictionaries from arrays: a coupled pair from patches, or a single one from plain signals."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.cube import Floats
from spectralift.errors import InvalidInput
from spectralift.kernels.threads import one_blas_thread
from spectralift.learning.dictionaries.loop import alternate, valid_pixels
from spectralift.learning.dictionaries.shrinkage import shrink
from spectralift.methods import LEARNERS
from spectralift.methods.learners import TrainingParams
from spectralift.progress import OnProgress, ignore_progress
from spectralift.rounding import ceil_div


@one_blas_thread()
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
    learner = LEARNERS[method].prepare(patches, low_bands, level, params)
    atoms, objectives = alternate(learner, params, on_progress)
    shrink(atoms, patches, low_bands, params.sparsity_for(low_bands), params.shrinkage)
    high_atoms, low_atoms = np.split(np.ascontiguousarray((atoms * scales).T, np.float32), [high_bands])
    return high_atoms, low_atoms, objectives


@one_blas_thread()
def learn_dictionary(
    signals: ArrayLike, method: str = "core-2", *, on_progress: OnProgress = ignore_progress, **params: Any
) -> Floats:
    """Unit atoms (length, atoms) that code the rows of `signals` (count, length) sparsely.

    Rows with a non-finite value are left out. `tv-admm` chains each `block_size`² consecutive rows.
    """
    settings = LEARNERS.parse(method, params)
    if unused := sorted(params.keys() & {"patches", "shrinkage", "network_steps", "prior", "wavelengths"}):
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
    settings = settings.replace(sparsity=settings.sparsity_for(length))
    chain = min(count, settings.block_size**2)
    patches = np.full((ceil_div(count, chain), 1, chain, length), np.nan, np.float32)
    patches.reshape(-1, length)[:count] = values
    _mask_whole_pixels(patches)
    scale = float(np.sqrt(np.mean(_band_rms(patches) ** 2)))
    if scale == 0:
        raise InvalidInput("Every signal is zero or has a non-finite value, so there is nothing to learn.")
    patches /= scale
    learner = LEARNERS[method].prepare(patches, length, (settings.noise or 0.0) / scale, settings)
    return np.ascontiguousarray(alternate(learner, settings, on_progress)[0].T)


def _mask_whole_pixels(patches: Floats) -> None:
    patches[~np.isfinite(np.einsum("...b->...", patches))] = np.nan


def _band_rms(patches: Floats) -> np.ndarray:
    pixels = valid_pixels(patches)
    return np.sqrt(np.einsum("ij,ij->j", pixels, pixels, dtype=np.float64) / max(1, len(pixels)))
