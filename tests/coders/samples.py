"""Small pairs and scenes, and plain float64 references to hold the coders against."""

import numpy as np
from sklearn.linear_model import orthogonal_mp

from spectralift.methods import CODERS
from spectralift.pairs.pair import Pair


def unit(atoms):
    atoms = np.asarray(atoms, np.float64)
    return atoms / np.linalg.norm(atoms, axis=0)


def random_pair(low=8, high=31, atoms=50, seed=0):
    """Atoms of very different lengths, so that a coder that forgets to normalise them fails."""
    random = np.random.default_rng(seed)
    stacked = random.normal(size=(high + low, atoms)) * 10 ** random.uniform(-1, 1, atoms)
    return Pair.from_atoms(stacked[:high], stacked[high:])


def patchwork(rows, columns, bands=8, noise=0.05, seed=0):
    """Three materials in slanted stripes, which no square block follows, plus white noise."""
    random = np.random.default_rng(seed)
    row, column = np.indices((rows, columns))
    clean = random.uniform(0.2, 1, (3, bands))[(row + 2 * column) // 17 % 3]
    return (clean + noise * random.normal(size=clean.shape)).astype(np.float32)


def coder(pair, method, noise=0.0, **params):
    bands = len(pair.low_atoms)
    parsed = CODERS.parse(method, {"sparsity": min(4, *pair.low_atoms.shape)} | params)
    return CODERS[method].prepare(pair, parsed, None).coder(pair, parsed, np.full(bands, noise, np.float32))


def run(values, pair, method, noise=0.0, **params):
    out = np.full((*values.shape[:2], len(pair.high_atoms)), 12345, np.float32)
    coder(pair, method, noise, **params)(np.ascontiguousarray(values, np.float32), out)
    return out


def support_of_mean(pixels, pair, sparsity):
    """The atoms that scikit-learn picks for the mean of (pixels, bands), scaled as for selection."""
    norms = np.linalg.norm(pair.low_atoms.astype(np.float64), axis=0)
    chosen = np.flatnonzero(orthogonal_mp(unit(pair.low_atoms), pixels.mean(0), n_nonzero_coefs=sparsity))
    return (pair.high_atoms / norms)[:, chosen], (pair.low_atoms / norms)[:, chosen]
