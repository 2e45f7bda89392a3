"""The sparse codes behind a reconstruction, for unmixing."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectralift.analysis.libraries import with_endmembers
from spectralift.cubes.cube import Cube, Floats, as_cube
from spectralift.kernels.pursuit import Indices
from spectralift.pairs.pair import Pair
from spectralift.reconstruction.in_process import Reconstruction


class SparseCodes(NamedTuple):
    """A pixel's spectrum is `pair.high_atoms[:, indices] @ weights`, and likewise on the few-band side."""

    indices: Indices
    """(rows, columns, sparsity): the atoms in the order of their choice, and -1 in unused slots."""
    weights: Floats
    """(rows, columns, sparsity): 0 in unused slots, and NaN at no-data."""


def sparse_codes(cube: Cube | ArrayLike, pair: Pair | Cube, method: str = "omp", **given: Any) -> SparseCodes:
    """The codes that `reconstruct` uses when given the same arguments.

    `pair` may be a spectral library, which is resampled to the cube's bands.
    """
    if isinstance(pair, Cube):
        cube, endmembers = with_endmembers(as_cube(cube), pair)
        pair = Pair.from_atoms(endmembers, endmembers)
    outputs = Reconstruction(cube, pair, method, codes=True, **given).outputs
    return SparseCodes(np.asarray(outputs["indices"]), np.asarray(outputs["weights"]))
