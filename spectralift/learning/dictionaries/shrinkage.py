"""Shrink the many-band atoms towards the linear map's reading of the few-band atoms.

Spectral atoms are nearly parallel, so OMP subtracts large multiples of them. That amplifies whatever an
atom's many-band half has learned by heart, which costs several dB on new scenes.
"""

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.learning.dictionaries.loop import low_to_high, unit_rows
from spectralift.learning.dictionaries.pursuit import encode

_SAMPLES_A_BAND = 30
_FAINT = 0.5
_LARGEST_REST = 0.2
"""If the map leaves more than this share of the many-band energy, it is no guide to the atoms."""


def shrink(atoms: Floats, patches: Floats, low_bands: int, sparsity: int, shrinkage: float | None) -> None:
    """Remove the share `shrinkage` of what the map does not explain in stacked (atoms, bands), in place."""
    # Noise would bias the map, and sums along the patches' rows carry less of it than pixels do.
    enough = patches.shape[0] * patches.shape[1] >= _SAMPLES_A_BAND * low_bands
    samples = (np.nansum(patches, axis=2) if enough else np.nan_to_num(patches)).reshape(-1, atoms.shape[1])
    mapping = low_to_high(samples, low_bands)
    high, low = np.split(atoms, [-low_bands], axis=1)
    rest = high - low @ mapping
    if shrinkage is None:
        # Coders scale an atom's few-band half to length 1, which blows up the rest where that half is faint.
        # With one band that half says nothing about which atom fits.
        lengths = np.linalg.norm(low, axis=1, keepdims=True)
        faint = (lengths < _FAINT * np.median(lengths)) | (low_bands == 1)
        high -= np.where(faint, 1, _shrinkage_for(samples, mapping, low, rest, sparsity)) * rest
    else:
        high -= shrinkage * rest


def _shrinkage_for(samples: Floats, mapping: Floats, low: Floats, rest: Floats, sparsity: int) -> float:
    high_samples, low_samples = np.split(samples, [-len(mapping)], axis=1)
    missed = high_samples - low_samples @ mapping
    if np.linalg.norm(missed) ** 2 > _LARGEST_REST * np.linalg.norm(high_samples) ** 2:
        return 0.0
    lengths = np.maximum(np.linalg.norm(low, axis=1, keepdims=True), 1e-6)
    guessed = encode(np.ascontiguousarray(low_samples), unit_rows(low), sparsity) @ (rest / lengths)
    both = unit_rows(np.stack([missed.ravel(), guessed.ravel()]))
    explained = float(np.clip(both[0] @ both[1], 0, 1)) ** 2
    # The share of the map's error that the atoms explain is flattering on their own training data. Its cube
    # was near the best share to keep on held-out scenes, and still keeps nearly all of an exact model.
    return 1 - explained**3
