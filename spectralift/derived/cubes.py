"""Derived values of a cube that exists, whether it was measured or reconstructed."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.cube import Cube, Floats, as_cube
from spectralift.cubes.factored import Factored
from spectralift.cubes.mixing import mixed, usable_bands
from spectralift.cubes.rasters import Lazy
from spectralift.derived.derivation import prepare
from spectralift.derived.request import Derive
from spectralift.errors import InvalidInput


def derive(source: Cube | ArrayLike, **wanted: Any) -> Cube:
    """Another `sensor`'s bands, some `indices`, or the `colour` under an `illuminant`, as a lazy cube.

    `wanted` are the fields of `Derive`. Only the bands that they need are read.
    """
    cube, asked = as_cube(source), Derive.parse(wanted)
    data, info = cube.data, cube.info
    counts = np.dtype(info.dtype).kind != "f" and info.scale == 1 and "scale" not in info.stated
    if asked.colour in ("lab", "srgb") and counts:
        raise InvalidInput(
            "This colour needs reflectance from 0 to 1, and the cube holds whole numbers. Give its `scale`.",
            "invalid_parameter",
            "scale",
        )
    usable = np.isfinite(data.basis).all(axis=0) if isinstance(data, Factored) else usable_bands(cube)
    bad = sorted({*info.bad_bands, *np.flatnonzero(~usable).tolist()})
    derivation = prepare(asked, info.replace(bad_bands=bad))
    sums = _sums(cube, derivation.matrix)

    def fetch(rows: slice, columns: slice) -> Floats:
        linear = sums.values(rows, columns)
        return derivation.finish(linear.reshape(-1, linear.shape[2])).reshape(*linear.shape[:2], -1)

    kept: dict[str, Any] = {"provenance": info.provenance, "cloud_share": info.cloud_share}
    derived = info.with_bands(derivation.count, **kept, **derivation.fields, decisions=derivation.decisions)
    return Cube(Lazy(derived.shape, np.float32, fetch), derived)


def _sums(cube: Cube, matrix: Floats) -> Cube:
    data = cube.data
    # Where values are raised to zero, say, the weighted bands have to be made, a few rows at a time.
    if isinstance(data, Factored) and data.is_linear:
        folded = replace(data, basis=np.nan_to_num(data.basis) @ matrix)
        return Cube(folded, cube.info.with_bands(matrix.shape[1]), cube.mask)
    return mixed(cube, matrix)
