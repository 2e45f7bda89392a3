"""The first step of a reconstruction: whole-cube statistics, and the strips to compute."""

import numpy as np

from spectralift.coding.auto import describe
from spectralift.coding.cells import evenly, sample_cells
from spectralift.coding.familiarity import unfamiliar_share
from spectralift.coding.noise import Statistics, measure
from spectralift.coding.request import Request
from spectralift.cubes.cube import STRIP_BYTES, Cube, Floats
from spectralift.models import Model
from spectralift.pair import Pair

_FEWEST_ROWS = 16


class Plan(Model):
    """All that strips share. It makes a strip's result independent of how the cube is cut."""

    request: Request
    statistics: Statistics
    noisy: bool
    """Whether the cube has more noise than the clean cubes that the pair learned from."""
    used: str
    unfamiliar: float
    strips: tuple[tuple[int, int], ...]
    """Each strip's first row and the row after its last."""

    @property
    def noise(self) -> Floats:
        """The standard deviation to remove from each band, in the input's units: zeros for a clean cube."""
        return (self.statistics.noise * self.noisy).astype(np.float32)


def make_plan(cube: Cube, pair: Pair, request: Request, reference: Cube | None = None) -> Plan:
    """Plan from an even sample of the cube. Raises `InvalidInput` if it lacks a band that the pair needs."""
    params = request.parsed
    cells = sample_cells(cube, request.bands)
    statistics = measure(cells)
    noisy = statistics.share > pair.record.clean_below
    if isinstance(params.noise, tuple):
        statistics = statistics.with_noise(params.noise)
        noisy = any(params.noise)
    rows, columns, bands = request.result.shape
    widest = max(bands, cube.shape[2], reference.shape[2] if reference else 0)
    count = -(-rows // max(_FEWEST_ROWS, STRIP_BYTES // (4 * columns * widest)))
    height = -(-rows // (count * params.grid)) * params.grid
    deviation = np.sqrt(statistics.variance) * noisy
    return Plan(
        request=request,
        statistics=statistics,
        noisy=noisy,
        used=describe(pair, noisy) if request.method == "auto" else request.method,
        unfamiliar=unfamiliar_share(cells[evenly(len(cells), 1024)] / statistics.scale, deviation, pair),
        strips=tuple((top, min(top + height, rows)) for top in range(0, rows, height)),
    )
