"""The first step of a reconstruction: whole-cube statistics, and the strips to compute."""

import numpy as np

from spectralift.calibration.lighting import Correction, find_correction
from spectralift.cubes.cube import STRIP_BYTES, Cube, Floats
from spectralift.formats.blocks import tile_height
from spectralift.kernels.threads import one_blas_thread
from spectralift.models import Model
from spectralift.pairs.pair import Pair
from spectralift.reconstruction.factors import needs_spectra, orthonormal_basis
from spectralift.reconstruction.request import Request, check_request
from spectralift.rounding import ceil_div
from spectralift.survey.cells import evenly
from spectralift.survey.clipping import Clipping
from spectralift.survey.familiarity import odd_share, typical_pixels, unfamiliar_share
from spectralift.survey.mistakes import check_pixels
from spectralift.survey.noise import Statistics
from spectralift.survey.survey import survey_cube

_NO_NEIGHBOURS = {"block_size": 1, "smoothness": 0.0}
"""What a table's rows are coded with, by the methods that take these."""
_FEWEST_ROWS = 16
_MOST_BYTES = 256 << 20
"""Only a strip that would be larger than this has fewer rows."""


class Plan(Model):
    """All that strips share. It makes a strip's result independent of how the cube is cut."""

    method: str
    request: Request
    """As it is run: `auto` may have given way to a sparse coder."""
    correction: Correction | None = None
    """What the user's calibration does to the input. All that follows is of the calibrated cube."""
    units: float = 1.0
    """The input divided by this is in the pair's own units."""
    clipping: Clipping | None = None
    dark: float
    """How many times the pair's dark level the cube has. The statistics are of the cube without it."""
    statistics: Statistics
    noisy: bool
    """Whether the cube has more noise than the clean cubes that the pair learned from."""
    used: str
    unfamiliar: float
    warning: str | None = None
    """A mistake that the input hints at, too weakly to be refused for it."""
    strips: tuple[tuple[int, int], ...]
    """Each strip's first row in the input, and the row after its last."""
    basis: tuple[tuple[float, ...], ...] | None = None
    """If given, strips hold the result as coefficients on these orthonormal rows, and not as spectra."""
    nonnegative: bool = False
    """Whether the result's values below zero are raised to zero."""
    decisions: tuple[str, ...] = ()
    """What was decided for the user from the cube's values, as sentences for the report."""

    @property
    def depth(self) -> int:
        """The values that a strip holds for each pixel of the result."""
        return len(self.basis) if self.basis else self.request.outputs["cube"].shape[2]

    @property
    def noise(self) -> Floats:
        """The standard deviation to remove from each band, in the input's units: zeros for a clean cube."""
        return (self.statistics.noise * self.noisy).astype(np.float32)


@one_blas_thread()
def make_plan(cube: Cube, pair: Pair, request: Request, factored: bool = True) -> Plan:
    """Plan from an even sample of the whole cube, so that a window equals that part of the whole.

    Unless `factored`, the strips hold spectra. Raises `InvalidInput` if the cube lacks a needed band.
    """
    on_entry = [decision for decision in cube.info.decisions if decision not in request.decisions]
    params, given = request.parsed, request.options.calibration
    correction = given and find_correction(given, cube, pair, request.bands)
    cube = correction.applied(cube, request.bands) if correction else cube
    noise = params.noise if isinstance(params.noise, tuple) else None
    found = survey_cube(cube, pair, request.bands, correction.noise(noise) if correction and noise else noise)
    cells, statistics, noisy = found.cells, found.statistics, found.noisy
    method, choice = request.method, pair.record.choice(noisy)
    if method == "auto" and choice.coder:
        settings = {"sparsity": pair.record.params.get("sparsity")}
        coded = check_request(cube.info, pair.record, choice.coder, settings, request.options)
        request = request.replace(method=coded.method, params=coded.params)
    if cube.info.table:
        alone = {name: value for name, value in _NO_NEIGHBOURS.items() if name in request.params}
        request = request.replace(params=request.params | alone)
    pixels = typical_pixels(cells, noisy) / found.units
    # A vendor's product says in its own files what its bands and values are.
    checked = request.options.check_input and not (cube.info.sensor and cube.info.quantity)
    linear = bool(correction or cube.info.known_linear or cube.info.encoding == "srgb")
    basis = orthonormal_basis(pair, request) if factored else None
    if pair.mixture:
        unfamiliar = odd_share(pixels, pair.mixture.density)
    else:
        deviation = np.sqrt(statistics.variance) * noisy
        unfamiliar = unfamiliar_share(cells[evenly(len(cells), 1024)] / statistics.scale, deviation, pair)
    return Plan(
        method=method,
        request=request,
        correction=correction,
        units=found.units,
        dark=found.dark,
        clipping=found.clipping,
        statistics=statistics,
        noisy=noisy,
        used=_describe(pair, noisy) if request.method == "auto" else request.method,
        unfamiliar=unfamiliar,
        warning=check_pixels(pixels, pair, found.units, linear) if checked else None,
        nonnegative=pair.record.non_negative
        and (method == "auto" or bool(pair.mixture and not request.options.codes)),
        decisions=(*on_entry, *(correction.decisions if correction else ()), *found.decisions),
        strips=_strips(cube, pair, request, basis),
        basis=None if basis is None else basis.tolist(),
    )


def _strips(cube: Cube, pair: Pair, request: Request, basis: Floats | None) -> tuple[tuple[int, int], ...]:
    """Strips of about equal height, which meet on the method's grid."""
    (rows, columns), grid = request.window, request.parsed.grid
    depth = pair.record.high.bands if basis is None or needs_spectra(request) else len(basis)
    row_bytes = 4 * len(columns) * max(depth, cube.shape[2])
    first = rows.start - rows.start % grid
    most = max(1, STRIP_BYTES // row_bytes, min(_FEWEST_ROWS, _MOST_BYTES // row_bytes))
    if basis is not None and (tile := tile_height(len(columns), 4 * len(basis))) * row_bytes <= _MOST_BYTES:
        # A GeoTIFF's row of tiles is then made from one strip, with no copy.
        height = tile * max(1, most // tile)
    else:
        height = grid * ceil_div(rows.stop - first, ceil_div(len(rows), most) * grid)
    return tuple(
        (max(top, rows.start), min(top + height, rows.stop)) for top in range(first, rows.stop, height)
    )


def _describe(pair: Pair, noisy: bool) -> str:
    choice, prior = pair.record.clean, pair.record.prior
    steps = ["denoising"] * noisy + [f"local maps with the {prior} prior" if prior else "linear map"]
    return ", ".join(steps + [f"learned correction at {choice.share:.0%}"] * bool(choice.weight))
