"""What can be checked about a reconstruction before any pixel is read. Free of numba."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spectralift.analysis.evaluation import check_reference
from spectralift.calibration.lighting import check_calibration
from spectralift.cubes.cube import Cube, CubeInfo, Quantity
from spectralift.cubes.views import chosen_bands, cut
from spectralift.errors import InvalidInput
from spectralift.geo.areas import in_pixels
from spectralift.methods import CODERS, require_sparse
from spectralift.methods.coders import Params, SparseParams, checked_sparsity
from spectralift.methods.table import common_params
from spectralift.models import Model
from spectralift.pairs.pair import PairRecord
from spectralift.reconstruction.options import DEFAULT_OPTIONS, Options, OutputName
from spectralift.survey.bands import bands_to_use, match_input
from spectralift.survey.mistakes import implausible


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
    """The result as it would be with no window and all bands."""
    outputs: dict[OutputName, CubeInfo]
    """All that is made. `cube` is the result."""
    decisions: tuple[str, ...] = ()

    @property
    def parsed(self) -> Params:
        return CODERS.parse(self.method, self.params)

    @property
    def window(self) -> tuple[range, range]:
        """The input's rows and columns that the outputs show."""
        (top, left), (height, width, _) = self.corner, self.outputs["cube"].shape
        return range(top, top + height), range(left, left + width)

    def for_outputs(self, options: Options) -> "Request":
        """The same reconstruction, with the window, bands and outputs of other options."""
        options = in_pixels(options, self.whole)
        return self.replace(options=options, **_delivery(self.whole, options, self.parsed))


def check_request(
    info: CubeInfo,
    record: PairRecord,
    method: str,
    params: Mapping[str, Any],
    options: Options = DEFAULT_OPTIONS,
    reference: CubeInfo | None = None,
) -> Request:
    """Match a cube to a pair, a method and options, or raise `InvalidInput`."""
    parsed, options = CODERS.parse(method, params), in_pixels(options, info)
    pair_bands, decisions = bands_to_use(info, record, options.match)
    if pair_bands:
        record = record.replace(low=record.low.only(pair_bands))
    match = match_input(info, record, options.match)
    quantity = _quantity(info, record, options)
    checked_sparsity(common_params(params).sparsity, record.low.bands, record.atoms)
    parsed = parsed.for_pair(record.low.bands, record.atoms)
    if parsed.noise is not None:
        count = record.low.bands if match.simulated else info.shape[2]
        parsed = parsed.replace(noise=_noise_by_band(parsed.noise, match.bands, count))
    if options.calibration:
        check_calibration(options.calibration, info, record, match.simulated)
    if options.codes:
        require_sparse(method)
    high = record.high
    whole = info.with_bands(
        high.bands, "float32", wavelengths=high.wavelengths, fwhm=high.fwhm, band_names=high.band_names
    ).replace(quantity=quantity)
    if reference:
        check_reference(whole, reference)
    return Request(
        method=method,
        params=parsed.model_dump(mode="json"),
        options=Options.parse({name: getattr(options, name) for name in Options.model_fields}),
        bands=match.bands,
        pair_bands=pair_bands,
        whole=whole,
        decisions=(*info.decisions, *decisions, *match.decisions),
        **_delivery(whole, options, parsed),
    )


def _quantity(info: CubeInfo, record: PairRecord, options: Options) -> Quantity | None:
    """What the result measures. The land prior is of the ground, and cannot take the air out of a pixel."""
    if record.prior != "land":
        return None
    if info.quantity in (None, "surface reflectance") or options.calibration:
        return "surface reflectance"
    if options.check_input:
        raise implausible(
            f"The cube holds {info.quantity}, and the pair is for surface reflectance. Use the scene's "
            "Level-2 product, or correct it for the atmosphere first."
        )
    return info.quantity


def _delivery(whole: CubeInfo, options: Options, params: Params) -> dict[str, Any]:
    """The fields of a `Request` that say what is handed over."""
    return {
        "corner": options.window[:2] if options.window else (0, 0),
        "kept_bands": options.bands and tuple(chosen_bands(whole, options.bands)),
        "outputs": _outputs(whole, options, params),
    }


def _outputs(whole: CubeInfo, options: Options, params: Params) -> dict[OutputName, CubeInfo]:
    """What the options ask for. The result comes last, so that it is the last to be published."""
    unread = Cube(np.broadcast_to(np.float32(0), whole.shape), whole)
    result = cut(unread, options.window, options.bands).info
    outputs: dict[OutputName, CubeInfo] = {}
    if options.expected_error:
        outputs["expected_error"] = result.with_bands(1, "float32")
    if options.codes and isinstance(params, SparseParams):
        outputs["indices"] = result.with_bands(params.slots, "int32")
        outputs["weights"] = result.with_bands(params.slots, "float32")
    return outputs | {"cube": result}


def _noise_by_band(noise: float | tuple[float, ...], bands: tuple[int, ...], count: int) -> tuple[float, ...]:
    if not isinstance(noise, tuple):
        return (noise,) * len(bands)
    if len(noise) != count:
        raise InvalidInput(
            f"noise has {len(noise)} values. Give one, or one for each of the cube's {count} bands.",
            "invalid_parameter",
        )
    return tuple(noise[band] for band in bands)
