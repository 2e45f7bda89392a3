"""Several outputs as one file, as the sparse codes are saved. Free of numba."""

from collections.abc import Mapping
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.cubes.rasters import npy_header
from spectralift.formats.npy import write_values
from spectralift.staging import staged


def write_together(cubes: Mapping[str, Cube], path: Path) -> None:
    """An `.npz`, written strip by strip, which `numpy.savez` cannot do."""
    with staged(path) as file, ZipFile(file, "w") as archive:
        for name, cube in cubes.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                member.write(npy_header(cube.info.array_shape, np.dtype(cube.info.dtype).newbyteorder("<")))
                write_values(cube, member)
