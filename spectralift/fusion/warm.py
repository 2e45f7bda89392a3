"""Compile or load the kernels of this folder, for a process that is about to fork."""

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.fusion.fusion import find_fusion


def warm_fusion() -> None:
    """A cube that lies upside down takes the way of other projections, which runs every kernel."""
    scene = np.random.default_rng(0).random((16, 16, 2), np.float32)
    fine = Cube.from_array(scene, transform=(1, 0, 0, 0, 1, 0))
    coarse = Cube.from_array(scene.reshape(8, 2, 8, 2, 2).mean((1, 3))[::-1], transform=(2, 0, 0, 0, -2, 16))
    find_fusion(fine, coarse).coefficients(fine, coarse, range(2), range(2))
