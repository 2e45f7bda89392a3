"""The first step of a reconstruction: all that is measured over the whole cube, and the strips to compute."""

import numpy as np

from spectralift.calibration.lighting import find_correction
from spectralift.cubes.cube import STRIP_BYTES, Cube, Floats
from spectralift.cubes.views import cut
from spectralift.formats.blocks import tile_height
from spectralift.fusion.fusion import find_fusion
from spectralift.fusion.sharpening import find_sharpening
from spectralift.kernels.threads import one_blas_thread
from spectralift.methods import CODERS
from spectralift.reconstruction.belief import Belief, Findings
from spectralift.reconstruction.from_coarse import FromCoarse
from spectralift.reconstruction.from_pair import FromPair
from spectralift.reconstruction.inputs import Inputs
from spectralift.reconstruction.request import Request
from spectralift.reconstruction.sizes import is_worth_factoring
from spectralift.rounding import ceil_div
from spectralift.survey.survey import survey_input

_NO_NEIGHBOURS = {"block_size": 1, "smoothness": 0.0}
"""What a table's rows are coded with, by the methods that take these."""
_FEWEST_ROWS = 16
_MOST_BYTES = 256 << 20
"""Only a strip that would be larger than this has fewer rows."""


class Plan(Findings):
    """All that strips share. It makes a window's result independent of how the cube is cut."""

    used: str
    strips: tuple[tuple[int, int], ...]
    """Each strip's first row in the input, and the row after its last."""
    basis: tuple[tuple[float, ...], ...] | None = None
    """If given, strips hold the result as coefficients on these orthonormal rows, and not as spectra."""
    nonnegative: bool = False
    """Whether the result's values below zero are raised to zero."""
    decisions: tuple[str, ...] = ()
    """What was decided for the user from the cube's values, as sentences for the report."""


@one_blas_thread()
def make_plan(inputs: Inputs, request: Request, factored: bool = True) -> Plan:
    """Plan from an even sample of the whole cube, so that a window equals that part of the whole.

    Unless `factored`, the strips hold spectra. Raises `InvalidInput` if the cube lacks a needed band.
    """
    (cube, pair, flat), method, options = inputs.matched(request), request.method, request.options
    decisions = [decision for decision in cube.info.decisions if decision not in request.decisions]
    correction = survey = sharpening = fusion = None
    if pair:
        noise = request.parsed.noise if isinstance(request.parsed.noise, tuple) else None
        correction = options.calibration and find_correction(
            options.calibration, cube, pair, request.bands, flat, check=options.check_input
        )
        if correction:
            cube, noise = correction.applied(cube, request.bands), noise and correction.noise(noise)
    if coarse := inputs.others.get("coarse"):
        # The cube sets the result's units and spectra, so the image need not be what the pair expects.
        fusion = find_fusion(_fine_image(cube, request, bool(pair)), coarse, pair)
        request = request.replace(whole=request.whole.replace(bad_bands=fusion.lacking))
    elif pair:
        survey = survey_input(cube, pair, request.bands, noise, options.check_input, bool(correction))
        sharpening = find_sharpening(cube, request.bands)
        if method == "auto" and (coder := pair.record.choice(survey.noisy).coder):
            params = CODERS.parse(coder, {"sparsity": pair.record.params.get("sparsity")})
            params = params.for_pair(pair.record.low.bands, pair.record.atoms)
            request = request.replace(method=coder, params=params.model_dump(mode="json"))
    if cube.info.table:
        alone = {name: value for name, value in _NO_NEIGHBOURS.items() if name in request.params}
        request = request.replace(params=request.params | alone)
    found = Findings(
        method=method,
        request=request,
        correction=correction,
        survey=survey,
        sharpening=sharpening,
        fusion=fusion,
    )
    belief = belief_of(inputs, found)
    basis = _orthonormal_basis(belief, request) if factored else None
    return Plan(
        **dict(found),
        used=belief.used,
        strips=_strips(belief, request, basis, in_place=not factored),
        basis=None if basis is None else basis.tolist(),
        nonnegative=belief.nonnegative,
        decisions=(*decisions, *found.sentences),
    )


def belief_of(inputs: Inputs, found: Findings) -> Belief:
    cube, pair, _ = inputs.matched(found.request)
    if found.correction:
        cube = found.correction.applied(cube, found.request.bands)
    if found.fusion:
        return FromCoarse(
            _fine_image(cube, found.request, bool(pair)), found, inputs.others["coarse"], found.fusion
        )
    assert pair
    assert found.survey
    return FromPair(cube, found, pair, found.survey)


def _fine_image(cube: Cube, request: Request, paired: bool) -> Cube:
    """With a pair, the image has the pair's few bands, in their order."""
    return cut(cube, bands=request.bands) if paired else cube


def _orthonormal_basis(belief: Belief, request: Request) -> Floats | None:
    """(count, kept bands): rows that span every result, with those that hold most of a spectrum first.

    There is none if the spectra themselves are about as small.
    """
    if belief.basis is None:
        return None
    kept = list(request.kept_bands) if request.kept_bands else slice(None)
    rows = belief.basis[:, kept].astype(np.float64)
    rows = rows[rows.any(1)]
    if not is_worth_factoring(request, len(rows)):
        return None
    span = np.linalg.qr(rows.T)[0]
    examples = belief.examples[:, kept] @ span
    return (span @ np.linalg.eigh(examples.T @ examples)[1][:, ::-1]).T.astype(np.float32)


def _strips(
    belief: Belief, request: Request, basis: Floats | None, in_place: bool
) -> tuple[tuple[int, int], ...]:
    """Strips of about equal height, which meet on the method's grid. `in_place`, they take no memory."""
    (rows, columns), grid = request.window, request.parsed.grid
    depth = request.outputs["cube"].shape[2] if basis is None else len(basis)
    if in_place and belief.margin and belief.basis is not None:
        depth = len(belief.basis)
    if request.options.expected_error and request.method != "auto":
        depth = 2 * request.whole.shape[2]
    row_bytes = 4 * len(columns) * max(depth, belief.cube.shape[2])
    first, fewest = rows.start - rows.start % grid, max(_FEWEST_ROWS, 3 * belief.margin)
    most = max(1, STRIP_BYTES // row_bytes, min(fewest, _MOST_BYTES // row_bytes))
    if basis is not None and (tile := tile_height(len(columns), 4 * len(basis))) * row_bytes <= _MOST_BYTES:
        # A GeoTIFF's row of tiles is then made from one strip, with no copy.
        height = tile * max(most // tile, min(ceil_div(fewest, tile), _MOST_BYTES // (tile * row_bytes)))
    else:
        height = grid * ceil_div(rows.stop - first, ceil_div(len(rows), most) * grid)
    return tuple(
        (max(top, rows.start), min(top + height, rows.stop)) for top in range(first, rows.stop, height)
    )
