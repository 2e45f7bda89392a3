"""The reflectance of NEON's airborne spectrometer, as NEON's own tutorials read it.

The aircraft flies under the clouds, so there is no cloud mask.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.cubes.source import Source
from spectralift.formats.notes import Variable, as_texts
from spectralift.products.common import described, main_variable
from spectralift.products.marks import matching


def from_hdf5(file: Any, variables: Mapping[str, Variable], source: Source) -> Cube | None:
    name = matching(r"/Reflectance_Data$", variables)[0]
    if (cube := main_variable(name, variables, source)) is None:
        return None
    group, centres = name.rpartition("/")[0], np.array(cube.info.wavelengths or ())
    # The windows are where water vapour absorbs.
    windows = [file[group].attrs.get(f"Band_Window_{number}_Nanometers", (0, 0)) for number in (1, 2)]
    bad = np.any([(centres >= low) & (centres <= high) for low, high in windows], axis=0)
    divisor = float(np.ravel(variables[name].attributes.get("Scale_Factor", 10000))[0])
    return described(
        cube,
        scale=1 / divisor,
        bad_bands=np.flatnonzero(bad).tolist(),
        sensor="neon",
        quantity="surface reflectance",
        **_position(variables, f"{group}/Metadata/Coordinate_System"),
    )


def _position(variables: Mapping[str, Variable], group: str) -> dict[str, Any]:
    """`Map_Info` is ENVI's: the projection, a pixel counted from 1, where its corner lies, and its size."""
    code, place = (variables.get(f"{group}/{name}") for name in ("EPSG Code", "Map_Info"))
    if code is None or place is None or max(np.prod(code.shape), np.prod(place.shape)) > 1:
        return {}
    column, row, east, north, across, down = map(float, as_texts(place.load())[0].split(",")[1:7])
    transform = (across, 0, east - (column - 1) * across, 0, -down, north + (row - 1) * down)
    return {"crs": f"EPSG:{float(as_texts(code.load())[0]):.0f}", "transform": transform}
