"""Calibration: from a camera's values under real light to what the pair's sensor would see of reflectance.

A white reference gives a gain for each band. A ColorChecker gives a matrix between the bands, which also
takes up how the camera differs from the pair's sensor.
"""

import numpy as np

from spectralift.calibration import flat_field
from spectralift.calibration.chart_fit import fit_chart, raised
from spectralift.calibration.options import Calibration, CalibrationReport
from spectralift.cubes.cube import Cube, CubeInfo, Doubles
from spectralift.cubes.mixing import mixed
from spectralift.cubes.rasters import Lazy
from spectralift.errors import InvalidInput
from spectralift.models import Model
from spectralift.pairs.pair import Pair, PairRecord
from spectralift.sensors.charts import LONGEST_NM, ORDERS, check_corners, read_chart

_WORST_RESIDUAL = 0.25
"""As a share of the patches' values. Patches in a random order leave about 0.6."""
_BRIGHTEST = {0.75: 3, 0.99: 30}
"""The reflectance that a white reference may give to each quantile of the picture. The rest may be lamps."""


class Correction(Model):
    """`values ** exponent @ matrix + offset`, on the input's bands that the pair uses."""

    exponent: float = 1.0
    matrix: tuple[tuple[float, ...], ...]
    offset: tuple[float, ...]
    report: CalibrationReport | None = None
    decisions: tuple[str, ...]

    def applied(self, cube: Cube, bands: tuple[int, ...]) -> Cube:
        """The calibrated cube. Its bands keep their places, and those that the pair does not use are zero."""
        matrix, offset = np.zeros((cube.shape[2],) * 2, np.float32), np.zeros(cube.shape[2])
        matrix[np.ix_(bands, bands)], offset[list(bands)] = self.matrix, self.offset
        labels = {name: getattr(cube.info, name) for name in ("wavelengths", "fwhm", "band_names")}
        if self.exponent != 1:
            given, info = cube, cube.info.with_bands(cube.shape[2], "float32")
            cube = Cube(
                Lazy(info.shape, np.float32, lambda *at: raised(given.values(*at), self.exponent)), info
            )
        return mixed(cube, matrix, offset=tuple(offset.tolist()), **labels)

    def noise(self, deviations: tuple[float, ...]) -> tuple[float, ...]:
        """What becomes of the noise in the input's bands, leaving any exponent aside."""
        return tuple(np.sqrt(np.square(deviations) @ np.square(self.matrix)).tolist())


def check_calibration(
    given: Calibration, info: CubeInfo, record: PairRecord, simulated: bool, flat: CubeInfo | None = None
) -> None:
    """Refuse a calibration that does not fit the cube or the pair. No pixel is read."""
    if flat:
        flat_field.bands_of(flat, info)
    elif not (given.white or given.chart or given.corners):
        raise _refusal(
            "A calibration is one of {white}, {chart} and {corners}, unless there is a flat field."
        )
    if simulated and (given.white or given.chart):
        raise _refusal(
            "This cube holds whole spectra, and is seen through the pair's sensor. "
            "Give its white reference as a picture, or give a chart's corners."
        )
    if given.corners:
        check_corners(given.corners, info.shape)
    for values in given.chart or filter(None, [given.white]):
        if len(values) != info.shape[2]:
            raise _refusal(
                f"The calibration has {len(values)} values, but the cube has {info.shape[2]} bands."
            )
    if (given.chart or given.corners) and not record.high.wavelengths:
        raise _refusal("A chart needs a pair that knows its wavelengths. Give a white reference instead.")


def find_correction(
    given: Calibration,
    cube: Cube,
    pair: Pair,
    bands: tuple[int, ...],
    flat: Cube | None = None,
    check: bool = True,
) -> Correction:
    """`cube` has been evened by any flat field. Unless `check`, a white that is darker than it will do."""
    if given.corners:
        found = _from_chart(read_chart(cube, given.corners), bands, pair)
    elif given.chart:
        found = _from_chart(_physical(np.array(given.chart), cube.info), bands, pair)
    else:
        white = (
            flat_field.level(flat, cube.info)
            if flat and not given.white
            else _physical(np.array([given.white]), cube.info)[0]
        )
        found = _from_white(
            white[list(bands)].astype(float), given.reflectance, cube if check else None, bands, pair
        )
    if flat is None:
        return found
    decision = (
        f"The flat field evened out the light. Where it has under {flat_field.DARKEST:.0%} of its level, "
        "pixels are no-data."
        if flat_field.evens(flat.info, cube.info)
        else "The white picture has another size than the input, so it did not even out the light."
    )
    return found.replace(decisions=(decision, *found.decisions))


def _from_white(
    white: Doubles, reflectance: float, cube: Cube | None, bands: tuple[int, ...], pair: Pair
) -> Correction:
    if not (white > 0).all():
        raise _refusal(
            "The white reference is black: it must be above zero in every band that the pair uses."
        )
    seen = flat_field.sample(cube)[:, bands] * reflectance / white if cube else np.empty((0, 1))
    seen = seen[np.isfinite(seen).all(1)]
    for share, most in _BRIGHTEST.items():
        if len(seen) and (bright := np.median(np.quantile(seen, share, axis=0))) > most:
            raise _refusal(
                f"The white reference is too dark to be white: by it, {1 - share:.0%} of the picture would "
                f"reflect over {bright:.3g} times the light that falls on it. Give one in the picture's own "
                "exposure and units, or a grey one with its reflectance."
            )
    gains = reflectance * _response(pair).sum(0) / white
    decision = f"The bands were balanced by a white reference of reflectance {reflectance:g}."
    return Correction(matrix=np.diag(gains).tolist(), offset=[0] * len(bands), decisions=[decision])


def _physical(values: Doubles, info: CubeInfo) -> Doubles:
    """Values that no pixel of the cube could have are stored ones, such as a photo's codes up to 255."""
    if np.dtype(info.dtype).kind == "f":
        return values

    def decoded(stored: Doubles) -> Doubles:
        fields = info.model_dump(include={"scale", "offset", "encoding"})
        return Cube.from_array(stored[None], **fields).values()[0].astype(np.float64)

    largest = decoded(np.full(values[:1].shape, np.iinfo(info.dtype).max, np.float64)).max()
    return decoded(values) if values.max() > 4 * largest else values


def _response(pair: Pair) -> Doubles:
    """(many bands, few bands). Real pairs have no stated response, so it is fitted to their atoms."""
    if pair.linear.response is not None:
        return pair.linear.response.astype(np.float64)
    return np.linalg.lstsq(pair.high_atoms.T, pair.low_atoms.T, rcond=3e-3)[0].astype(np.float64)


def _from_chart(chart: Doubles, bands: tuple[int, ...], pair: Pair) -> Correction:
    if _sees_infrared(pair):
        raise _refusal(
            f"A ColorChecker's spectra are known up to {LONGEST_NM} nm, and the pair's sensor sees further. "
            "Give a white reference instead."
        )
    fit = fit_chart(chart[:, list(bands)], pair, _response(pair))
    if not fit.residual <= _WORST_RESIDUAL:
        raise _refusal(
            f"These patches do not look like a ColorChecker Classic: the best fit is {fit.residual:.0%} off. "
            "Check the corners or the 24 rows, and that the chart is evenly lit and not overexposed."
        )
    decisions = [f"The bands were calibrated on a ColorChecker, with a residual of {fit.residual:.1%}."]
    if fit.way != "upright":
        decisions.append(f"The chart was {fit.way}.")
    if fit.exponent != 1:
        decisions.append(f"The values were not linear in light, and were raised to the power {fit.exponent}.")
    if fit.illuminant:
        decisions.append(f"Its colours are best explained by the illuminant {fit.illuminant}.")
    if fit.left_out:
        numbers = ", ".join(map(str, fit.left_out))
        decisions.append(f"Patches that were clipped or did not fit were left out: {numbers}.")
    upright = chart[ORDERS[fit.way]].tolist()
    report = CalibrationReport(residual=fit.residual, illuminant=fit.illuminant, chart=upright)
    return Correction(
        exponent=fit.exponent,
        matrix=fit.matrix.tolist(),
        offset=fit.offset.tolist(),
        report=report,
        decisions=decisions,
    )


def _sees_infrared(pair: Pair) -> bool:
    if pair.linear.response is None:
        return max(pair.record.low.wavelengths or [0]) > LONGEST_NM
    weights = np.abs(pair.linear.response)
    return bool(
        (weights[np.array(pair.record.high.wavelengths) > LONGEST_NM].sum(0) > 0.1 * weights.sum(0)).any()
    )


def _refusal(detail: str) -> InvalidInput:
    return InvalidInput(detail, "invalid_calibration", "calibration")
