"""What can be checked about a reconstruction before any pixel is read. Free of numba."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spectralift.analysis.evaluation import check_reference
from spectralift.calibration.lighting import check_calibration
from spectralift.cubes.cube import Cube, CubeInfo
from spectralift.cubes.views import chosen_bands, cut
from spectralift.derived.derivation import prepare
from spectralift.errors import InvalidInput
from spectralift.fusion.coarse import check_coarse
from spectralift.geo.areas import in_pixels
from spectralift.methods import CODERS, require_sparse
from spectralift.methods.coders import Params, checked_sparsity
from spectralift.methods.table import common_params
from spectralift.models import Model
from spectralift.pairs.pair import PairRecord
from spectralift.reconstruction.options import DEFAULT_OPTIONS, OTHER_CUBES, Options
from spectralift.reconstruction.outputs import OUTPUTS
from spectralift.survey.bands import bands_to_use, match_input
from spectralift.survey.stated import result_quantity


class Request(Model):
    method: str
    params: dict[str, Any]
    """With defaults filled in, and `noise`, if given, as one value for each of the pair's bands."""
    options: Options
    bands: tuple[int, ...]
    """The input's band for each of the pair's few bands."""
    pair_bands: tuple[int, ...] | None = None
    """The pair's few bands that the input has, if it lacks some. `Pair.on_bands` takes them."""
    corner: tuple[int, int]
    """The input's row and column at which the outputs start."""
    kept_bands: tuple[int, ...] | None
    """The pair's many bands that the result keeps; null for all."""
    whole: CubeInfo
    """The spectra as they would be with no window and all bands. Its bad bands have no values."""
    outputs: dict[str, CubeInfo]
    """All that is made. `cube` is the result."""
    input_wavelengths: tuple[float | None, ...] = ()
    decisions: tuple[str, ...] = ()

    @property
    def parsed(self) -> Params:
        return CODERS.parse(self.method, self.params)

    @property
    def window(self) -> tuple[range, range]:
        """The input's rows and columns that the outputs show."""
        (top, left), (height, width, _) = self.corner, self.outputs["cube"].shape
        return range(top, top + height), range(left, left + width)


def check_request(
    info: CubeInfo,
    record: PairRecord | None,
    method: str,
    params: Mapping[str, Any],
    options: Options = DEFAULT_OPTIONS,
    reference: CubeInfo | None = None,
    coarse: CubeInfo | None = None,
    flat_field: CubeInfo | None = None,
) -> Request:
    """Match a cube to a pair, a method and options, or raise `InvalidInput`. The last are `OTHER_CUBES`."""
    parsed, options = CODERS.parse(method, params), in_pixels(options, info)
    bands = tuple(band for band in range(info.shape[2]) if band not in info.bad_bands)
    pair_bands, decisions, centres = None, list[str](), dict[int, float]()
    if record:
        pair_bands, decisions = bands_to_use(info, record, options.match)
        record = record.replace(low=record.low.only(pair_bands)) if pair_bands else record
        match = match_input(info, record, options.match)
        bands, decisions = match.bands, [*decisions, *match.decisions]
        checked = options.check_input and not coarse
        if not match.simulated:
            centres = dict(zip(bands, record.low.wavelengths or (), strict=False))
        quantity = result_quantity(info, record, checked, bool(options.calibration))
        checked_sparsity(common_params(params).sparsity, record.low.bands, record.atoms)
        parsed = parsed.for_pair(record.low.bands, record.atoms)
        if parsed.noise is not None:
            count = record.low.bands if match.simulated else info.shape[2]
            parsed = parsed.replace(noise=_noise_by_band(parsed.noise, bands, count))
        if options.calibration:
            check_calibration(options.calibration, info, record, match.simulated, flat_field)
        whole = _on_bands(info, record.high.bands, record.high, record.high.missing, quantity)
    elif not coarse or options.calibration:
        needs = "A calibration needs a dictionary." if coarse else "Give a dictionary, or a `coarse` cube."
        raise InvalidInput(needs, "invalid_parameter", "dictionary")
    if coarse:
        if method != "auto":
            raise InvalidInput("A coarse cube goes with the method auto.", "invalid_parameter", "method")
        check_coarse(info, coarse)
        whole = _on_bands(info, coarse.shape[2], coarse, coarse.bad_bands, coarse.quantity)
    if options.codes:
        require_sparse(method)
    if reference:
        check_reference(whole, reference)
    result = cut(Cube(np.broadcast_to(np.float32(0), whole.shape), whole), options.window, options.bands).info
    if options.derive:
        derivation = prepare(options.derive, whole)
        result = result.with_bands(derivation.count, **derivation.fields)
        decisions += derivation.decisions
    return Request(
        method=method,
        params=parsed.model_dump(mode="json"),
        options=Options.parse(
            {name: getattr(options, name) for name in Options.model_fields.keys() - OTHER_CUBES}
        ),
        bands=bands,
        pair_bands=pair_bands,
        whole=whole,
        input_wavelengths=tuple(map(centres.get, range(info.shape[2]))) if centres else (),
        corner=options.window[:2] if options.window else (0, 0),
        kept_bands=options.bands and tuple(chosen_bands(whole, options.bands)),
        outputs={
            name: output.describe(result.replace(bad_bands=()), options, parsed)
            for name, output in OUTPUTS.items()
            if not output.option or getattr(options, output.option)
        },
        decisions=(*info.decisions, *(coarse.decisions if coarse else ()), *decisions),
    )


def _on_bands(info: CubeInfo, count: int, bands: Any, missing: tuple[int, ...], quantity: Any) -> CubeInfo:
    labels = {name: getattr(bands, name) for name in ("wavelengths", "fwhm", "band_names")}
    return info.with_bands(count, **labels, bad_bands=missing, quantity=quantity)


def _noise_by_band(noise: float | tuple[float, ...], bands: tuple[int, ...], count: int) -> tuple[float, ...]:
    if not isinstance(noise, tuple):
        return (noise,) * len(bands)
    if len(noise) != count:
        raise InvalidInput(
            f"noise has {len(noise)} values. Give one, or one for each of the cube's {count} bands.",
            "invalid_parameter",
        )
    return tuple(noise[band] for band in bands)
