"""PRISMA Levels 1, 2B, 2C and 2D, as the EnMAP-Box and Satpy read them.

Each spectrometer has a cube of (rows, bands, columns), with its bands by falling wavelength.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spectralift.cubes.bands import as_printed, spectral_fields
from spectralift.cubes.cube import Cube
from spectralift.cubes.rasters import Array, Lazy
from spectralift.cubes.source import Source, describe
from spectralift.formats.notes import Variable
from spectralift.layers.legends import CLOUD_MASK
from spectralift.layers.quality import with_quality
from spectralift.products.common import described, is_asked_for, placed_by_arrays
from spectralift.products.marks import matching

_PIXEL_METRES = 30


def from_hdf5(file: Any, variables: Mapping[str, Variable], source: Source) -> Cube | None:
    names = matching(r"_HCO/Data Fields/(VNIR|SWIR)_Cube$", variables)
    names = [name for name in names if not source.options.variable or is_asked_for(name, source)]
    if not names or source.options.layout not in (None, "hcw"):
        return None
    swath, notes = names[0].partition("/Data Fields")[0], file.attrs
    cube = _joined({name[-9:-5].title(): variables[name] for name in names}, notes, source)
    place = _map_position(notes) if "_L2D_" in swath else {}
    if not place:
        # Level 1 has a pair of arrays for each spectrometer.
        fields = f"{swath}/Geolocation Fields"
        ending = "" if f"{fields}/Longitude" in variables else "_VNIR"
        arrays = (variables.get(f"{fields}/{axis}{ending}") for axis in ("Longitude", "Latitude"))
        cube = placed_by_arrays(cube, *arrays)
    surface = "_L2C_" in swath or "_L2D_" in swath
    cube = described(
        cube, sensor="prisma", quantity="surface reflectance" if surface else "radiance", **place
    )
    layers = {}
    if (flags := variables.get(f"{swath}/Data Fields/Cloud_Mask")) and flags.shape == cube.shape[:2]:
        info = cube.info.with_bands(1, np.dtype(flags.dtype).name)
        layers["Cloud_Mask"] = lambda: Cube(flags.raster((0, 1), source), info)
    return with_quality(cube, layers, source.options, CLOUD_MASK)


def _joined(cubes: dict[str, Variable], notes: Mapping[str, Any], source: Source) -> Cube:
    """Both spectrometers' bands by rising wavelength, without the unused ones, whose wavelength is 0."""
    first = next(iter(cubes.values()))
    size, dtype = first.shape[::2], np.dtype(first.dtype).newbyteorder("=")
    source.check((*size, sum(cube.shape[1] for cube in cubes.values())), dtype)
    centres, widths, gains, offsets = np.hstack([_bands(part, cube, notes) for part, cube in cubes.items()])
    order = [band for band in np.argsort(centres, kind="stable").tolist() if centres[band] > 0]
    rasters = [cube.raster((0, 2, 1), source) for cube in cubes.values()]

    def fetch(*window: slice) -> Array:
        return np.concatenate([raster[window[0], window[1]] for raster in rasters], axis=2).take(
            order, axis=2
        )

    fields = spectral_fields(centres[order], widths[order]) | {
        "scale": gains[order],
        "offset": offsets[order],
    }
    info = describe((*size, len(order)), dtype, **fields)
    # A dark band may hold 0, but only the fill around a scene does so in every band.
    filled = Lazy(size, bool, lambda *window: np.any([each[window].any(axis=2) for each in rasters], axis=0))
    return Cube(Lazy(info.shape, dtype, fetch), info, filled)


def _bands(part: str, cube: Variable, notes: Mapping[str, Any]) -> Array:
    """(4, bands): one spectrometer's centres, widths, gains and offsets."""

    def stated(name: str, default: float) -> Array:
        return np.broadcast_to(as_printed(notes.get(name, default)), cube.shape[1])

    if f"L2Scale{part}Max" in notes:
        offsets = stated(f"L2Scale{part}Min", 0)
        gains = (stated(f"L2Scale{part}Max", 1) - offsets) / 65535
    else:
        gains, offsets = 1 / stated(f"ScaleFactor_{part}", 1), 0 - stated(f"Offset_{part}", 0)
    return np.stack([stated(f"List_Cw_{part}", 0), stated(f"List_Fwhm_{part}", 0), gains, offsets])


def _map_position(notes: Mapping[str, Any]) -> dict[str, Any]:
    """Level 2D is on a UTM grid, and gives the centre of its first pixel."""
    keys = ("Epsg_Code", "Product_ULcorner_easting", "Product_ULcorner_northing")
    if not all(key in notes for key in keys):
        return {}
    code, east, north = (float(np.ravel(notes[key])[0]) for key in keys)
    left, top = east - _PIXEL_METRES / 2, north + _PIXEL_METRES / 2
    return {"crs": f"EPSG:{code:.0f}", "transform": (_PIXEL_METRES, 0, left, 0, -_PIXEL_METRES, top)}
