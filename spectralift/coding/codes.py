"""The sparse codes behind a reconstruction, for unmixing."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectralift.coding import block, block_tv, omp
from spectralift.coding.coder import Coder
from spectralift.coding.params import require_sparse
from spectralift.coding.plan import Plan, make_plan
from spectralift.coding.request import check_request
from spectralift.cubes.cube import Cube, Floats, as_cube
from spectralift.kernels.pursuit import Indices
from spectralift.pair import Pair

_CODERS: dict[str, Callable[..., Coder]] = {
    "omp": omp.prepare,
    "block": block.prepare,
    "block-tv": block_tv.prepare,
}


class SparseCodes(NamedTuple):
    """A pixel's spectrum is `pair.high_atoms[:, indices] @ weights`, and likewise on the few-band side."""

    indices: Indices
    """(rows, columns, sparsity): the atoms in the order of their choice, and -1 in unused slots."""
    weights: Floats
    """(rows, columns, sparsity): 0 in unused slots, and NaN at no-data."""


def sparse_coder(pair: Pair, plan: Plan) -> Coder:
    return _CODERS[plan.request.method](pair, plan.request.parsed, plan.noise)


def strip_codes(cube: Cube, pair: Pair, plan: Plan, rows: tuple[int, int]) -> SparseCodes:
    """The codes of one of the plan's strips."""
    require_sparse(plan.request.method)
    return SparseCodes(*sparse_coder(pair, plan).codes(cube.values(slice(*rows), bands=plan.request.bands)))


def sparse_codes(cube: Cube | ArrayLike, pair: Pair, method: str = "omp", **params: Any) -> SparseCodes:
    """The codes that `reconstruct` uses when given the same arguments."""
    require_sparse(method)
    cube = as_cube(cube)
    plan = make_plan(cube, pair, check_request(cube.info, pair.record, method, params))
    strips = [strip_codes(cube, pair, plan, rows) for rows in plan.strips]
    return SparseCodes(*map(np.concatenate, zip(*strips, strict=True)))
