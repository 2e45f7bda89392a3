"""Cells whose rows do not run along the image's, as in another projection.

The image is interpolated onto a straight grid that divides the cells evenly, and corrections come back from
there. The cells themselves are never interpolated: they are too few to hold the detail that they alias.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from affine import Affine

from spectralift.cubes.cube import Doubles, Floats
from spectralift.cubes.windows import Window
from spectralift.fusion.geometry import Footprints, Indices, empty
from spectralift.geo.grids import Grid
from spectralift.kernels.resampling import interpolate
from spectralift.kernels.simd import read_only

_MESH = 32
"""In pixels. Places are projected on a mesh this wide, and interpolated between."""


@dataclass(frozen=True)
class TurnedFootprints(Footprints):
    """The geometry's size is in pixels of the straight grid, and its shift in the image's."""

    fine: Grid
    coarse: Grid

    @cached_property
    def _straight(self) -> Footprints:
        return Footprints(self.geometry.replace(shift=(0, 0)), self.shape, self.cells)

    @property
    def _grids(self) -> tuple[Grid, Grid]:
        """The straight grid, and the image's with the shift taken out."""
        (tall, wide), (down, across) = self.geometry.size, self.geometry.shift
        straight = Grid(1, 1, self.coarse.transform @ Affine.scale(1 / wide, 1 / tall), self.coarse.crs)
        return straight, self.fine.window(down, across, 1, 1)

    @cached_property
    def _in_image(self) -> Doubles:
        return _places(self._straight.under, *self._grids)

    @cached_property
    def under(self) -> Window:
        return _around(self._in_image)

    @property
    def steps(self) -> Doubles:
        corners = np.add([[0, 0, 1], [0, 1, 0]], [[self.cells[1].start], [self.cells[0].start]])
        places = self.coarse.locate(corners, self.fine)[::-1]
        return places[:, 1:] - places[:, :1]

    def cells_over(self, pixels: Window) -> Window:
        return self._straight.cells_over(_around(_places(pixels, *self._grids[::-1])))

    def down(self, image: Floats, held: Window) -> Floats:
        rows, columns = (places - span.start for places, span in zip(self._in_image, held, strict=True))
        straight = empty(*rows.shape, image.shape[2])
        interpolate(read_only(image), rows, columns, straight, 0, 0, False)
        return self._straight.down(straight, self._straight.under)

    def inside(self) -> Floats:
        within = (self._in_image > -0.5) & (self._in_image < np.reshape(self.shape, (2, 1, 1)) - 0.5)
        return self._straight.down((within[0] & within[1])[..., None], self._straight.under)[..., 0]

    def add_up(self, values: Floats, wanted: Window, image: Floats, held: Window) -> None:
        places = _places(wanted, *self._grids[::-1])
        box = _around(places)
        straight = np.zeros((*box.shape, values.shape[2]), np.float32)
        self._straight.add_up(values, box, straight, box)
        top, left = wanted.corner(held)
        interpolate(
            read_only(straight), places[0] - box[0].start, places[1] - box[1].start, image, top, left, True
        )

    def cell_of(self, wanted: Window) -> tuple[Indices, Indices]:
        each = zip(self._straight.geometry.axes, _places(wanted, *self._grids[::-1]), self.cells, strict=True)
        rows, columns = (axis.cell_at(places) - cells.start for axis, places, cells in each)
        return rows, columns


def _places(window: Window, own: Grid, other: Grid) -> Doubles:
    """(2, rows, columns): where a window's pixels lie in the other grid, with pixel i's centre at i."""
    # The mesh is fixed to the grid, so that a pixel's place does not depend on the window.
    rows, columns = (np.arange(span[0] // _MESH, span[-1] // _MESH + 2) * _MESH for span in window)
    nodes = np.reshape(np.meshgrid(columns + 0.5, rows + 0.5), (2, -1))
    located = np.nan_to_num(own.locate(nodes, other)[::-1] - 0.5, nan=0, posinf=0, neginf=0)
    down, across = (
        (1 - np.abs(np.array(span)[:, None] - mesh) / _MESH).clip(0)
        for span, mesh in zip(window, (rows, columns), strict=True)
    )
    return down @ located.reshape(2, len(rows), len(columns)) @ across.T


def _around(places: Doubles) -> Window:
    """The pixels that cubic interpolation at these places reads."""
    return Window(*(range(int(np.floor(each.min())) - 1, int(np.floor(each.max())) + 3) for each in places))
