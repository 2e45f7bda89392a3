"""What the records of a fine image and a coarse cube show, and the report on their fusion."""

from affine import Affine

from spectralift.cubes.cube import CubeInfo
from spectralift.cubes.windows import Window
from spectralift.errors import InvalidInput, LimitExceeded
from spectralift.geo.grids import Grid, Overlap, grids_of
from spectralift.models import Model

NAMES = ("the coarse cube", "the fine image")
LARGEST_RATIO = 64


class FusionReport(Model):
    """What the two images showed of each other."""

    ratio: float
    """The side of the cube's pixels, in the image's."""
    shift: tuple[float, float]
    """How many of the image's rows and columns further on the cube shows the same ground."""
    blur: float
    """The standard deviation of the cube's blur beyond the mean over its pixel, in the image's pixels."""
    gains: tuple[float | None, ...]
    """For each band of the image: its values over the cube's there. Null for a band that the cube lacks."""
    disagreeing: float
    """The share of the cube's sampled pixels that were set aside as cloud or as changed ground."""


def check_coarse(fine: CubeInfo, coarse: CubeInfo) -> None:
    """Refuse what can be refused without GDAL: grids in two CRSs are compared only when they are read."""
    grids = grids_for(fine, coarse)
    if grids[0].crs == grids[1].crs:
        shared_cells(*grids)


def grids_for(fine: CubeInfo, coarse: CubeInfo) -> tuple[Grid, Grid]:
    """The image's grid and the cube's. With no map position, they start at one corner and end together."""
    if fine.table or coarse.table:
        raise InvalidInput(
            "`coarse` needs two pictures, and a table of spectra is none.", "size_mismatch", "coarse"
        )
    if fine.transform and coarse.transform:
        return grids_of(fine, coarse, NAMES[::-1])
    (rows, columns, _), (height, width, _) = fine.shape, coarse.shape
    ratio = (rows + columns) / (height + width)
    # A whole ratio may leave part of a pixel over, at the bottom and on the right.
    for size, slack in ((round(ratio), round(ratio)), (ratio, 0.5)):
        if max(abs(rows - size * height), abs(columns - size * width)) < slack:
            return Grid(rows, columns, Affine.identity()), Grid(height, width, Affine.scale(size))
    raise InvalidInput(
        f"There are {rows}×{columns} pixels in the fine image, but {height}×{width} in the coarse cube. "
        "With no map position on both, they must show the same ground, with rows and columns in one ratio.",
        "size_mismatch",
        "coarse",
    )


def shared_cells(fine: Grid, coarse: Grid) -> Window:
    """The cube's rows and columns that lie on the image."""
    overlap, ratio = Overlap.of((coarse, fine), NAMES), coarse.pixel_in(fine)
    if overlap.kept:
        raise InvalidInput(
            f"The pixels of the coarse cube are smaller than those of the fine image: {ratio:.2g} times as "
            "wide. Give the finer of the two as the input, and the other as `coarse`.",
            "size_mismatch",
            "coarse",
        )
    if ratio > LARGEST_RATIO:
        raise LimitExceeded(
            f"The pixels of the coarse cube are {ratio:.0f} times as wide as those of the fine image, and "
            f"the limit is {LARGEST_RATIO}. Average the image to larger pixels first.",
            field="coarse",
        )
    top, left, height, width = overlap.window
    return Window(range(top, top + height), range(left, left + width))
