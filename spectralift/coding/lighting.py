"""Calibration: from a camera's values under real light to what the pair's sensor would see of reflectance.

A white reference gives a gain for each band. A ColorChecker gives a matrix between the bands, which also
takes up how the camera differs from the pair's sensor.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from spectralift.coding.options import Calibration
from spectralift.coding.report import CalibrationReport
from spectralift.cubes.charts import LONGEST_NM, ORDERS, PATCHES, chart_spectra, check_corners, read_chart
from spectralift.cubes.cube import Cube, CubeInfo
from spectralift.cubes.lights import cie_lights, light_at
from spectralift.cubes.mixing import mixed
from spectralift.errors import InvalidInput
from spectralift.models import Model
from spectralift.pair import Pair, PairRecord

Doubles = NDArray[np.float64]

_RIDGES = (1e-8, 1e-5, 1e-4, 1e-3, 1e-2, 1e3)
"""How hard the matrix is pulled towards a gain for each band. The last leaves only the gains."""
_CLEARLY = 0.8
"""A black level, or a light other than the pair's, must cut the residual to this share."""
_MOST_LEFT_OUT = 3
_WORST_RESIDUAL = 0.25
"""As a share of the patches' values. Patches in a random order leave about 0.6."""


class Correction(Model):
    """`values @ matrix + offset`, on the input's bands that the pair uses."""

    matrix: tuple[tuple[float, ...], ...]
    offset: tuple[float, ...]
    report: CalibrationReport | None = None
    decisions: tuple[str, ...]

    def applied(self, cube: Cube, bands: tuple[int, ...]) -> Cube:
        """The calibrated cube. Its bands keep their places, and those that the pair does not use are zero."""
        matrix, offset = np.zeros((cube.shape[2],) * 2, np.float32), np.zeros(cube.shape[2])
        matrix[np.ix_(bands, bands)], offset[list(bands)] = self.matrix, self.offset
        labels = {name: getattr(cube.info, name) for name in ("wavelengths", "fwhm", "band_names")}
        return mixed(cube, matrix, offset=tuple(offset.tolist()), **labels)

    def noise(self, deviations: tuple[float, ...]) -> tuple[float, ...]:
        """What becomes of the noise in the input's bands."""
        return tuple(np.sqrt(np.square(deviations) @ np.square(self.matrix)).tolist())


def check_calibration(given: Calibration, info: CubeInfo, record: PairRecord, simulated: bool) -> None:
    """Refuse a calibration that does not fit the cube or the pair. No pixel is read."""
    if simulated and not given.corners:
        raise _refusal(
            "This cube holds whole spectra, and is seen through the pair's sensor. "
            "Divide it by its white reference first, or give a chart's corners."
        )
    if given.corners:
        check_corners(given.corners, info.shape)
    for values in given.chart or filter(None, [given.white]):
        if len(values) != info.shape[2]:
            raise _refusal(
                f"The calibration has {len(values)} values, but the cube has {info.shape[2]} bands."
            )
    if not given.white and not record.high.wavelengths:
        raise _refusal("A chart needs a pair that knows its wavelengths. Give a white reference instead.")


def find_correction(given: Calibration, cube: Cube, pair: Pair, bands: tuple[int, ...]) -> Correction:
    response = _response(pair)
    if given.white:
        white = _physical(np.array([given.white]), cube.info)[0, list(bands)]
        if not (white > 0).all():
            raise _refusal("The white reference must be above zero in every band that the pair uses.")
        gains = given.reflectance * response.sum(0) / white
        decision = f"The bands were balanced by a white reference of reflectance {given.reflectance:g}."
        return Correction(matrix=np.diag(gains).tolist(), offset=[0] * len(bands), decisions=[decision])
    chart = read_chart(cube, given.corners) if given.corners else _physical(np.array(given.chart), cube.info)
    return _from_chart(chart, bands, pair, response)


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
    return np.linalg.lstsq(pair.high_atoms.T.astype(np.float64), pair.low_atoms.T, rcond=3e-3)[0]


@dataclass(frozen=True)
class _Fit:
    """From a chart's values to the ones that it should have."""

    matrix: Doubles
    offset: Doubles
    errors: Doubles
    """Of each patch, when it is left out of the fit."""
    residual: float
    """Their root mean square, as a share of the patches' values."""


def _fit(values: Doubles, target: Doubles) -> _Fit:
    """The best of several linear fits, judged by leaving out each patch in turn."""
    sizes = np.sqrt(np.square(values).mean(0))
    sizes = np.where(sizes > 0, sizes, 1)
    inputs = np.column_stack([values / sizes, np.ones(len(values))])
    gains = np.vecdot(inputs[:, :-1], target, axis=0) / len(values)
    rest, fits = target - inputs[:, :-1] * gains, []
    for black, ridge in product((False, True), _RIDGES):
        penalty = np.diag([ridge * len(values)] * len(gains) + [0 if black else 1e12])
        solver = np.linalg.solve(inputs.T @ inputs + penalty, inputs.T)
        weights, leverage = solver @ rest, np.vecdot(inputs, solver.T)
        errors = np.sqrt(np.square(rest - inputs @ weights).mean(1)) / np.maximum(1 - leverage, 1e-6)
        residual = float(np.sqrt(np.square(errors).mean() / np.square(target).mean()))
        fit = _Fit((np.diag(gains) + weights[:-1]) / sizes[:, None], weights[-1] * black, errors, residual)
        fits.append((residual / (_CLEARLY if black else 1), fit))
    return min(fits, key=lambda scored: scored[0])[1]


def _from_chart(chart: Doubles, bands: tuple[int, ...], pair: Pair, response: Doubles) -> Correction:
    wavelengths = np.array(pair.record.high.wavelengths)
    stated = pair.linear.response is not None
    beyond = np.abs(response[wavelengths > LONGEST_NM]).sum(0) > 0.1 * np.abs(response).sum(0)
    if beyond.any() if stated else max(pair.record.low.wavelengths or [0]) > LONGEST_NM:
        raise _refusal(
            f"A ColorChecker's spectra are known up to {LONGEST_NM} nm, and the pair's sensor sees further. "
            "Give a white reference instead."
        )
    spectra = chart_spectra(wavelengths)
    plain = spectra[0] @ response
    way = min(ORDERS, key=lambda way: _fit(chart[np.ix_(ORDERS[way], bands)], plain).residual)
    chart = chart[ORDERS[way]]
    kept = _trusted_patches(chart[:, bands], plain)
    values = chart[np.ix_(kept, bands)]

    # The light that best explains the chart tells how the patches' errors carry over to other spectra.
    lights = [name for name in cie_lights() if stated or name == "E"]
    lit = {name: response * light_at(name, wavelengths)[:, None] for name in lights}
    lit = {
        name: seen * response.sum(0) / seen.sum(0) for name, seen in lit.items() if (seen.sum(0) > 0).all()
    }
    lit["E"] = response
    fits = [(name, _fit(values, patches[kept] @ seen)) for name, seen in lit.items() for patches in spectra]
    light, fit = min(fits, key=lambda entry: entry[1].residual / (1 if entry[0] == "E" else _CLEARLY))
    if not fit.residual <= _WORST_RESIDUAL:
        raise _refusal(
            f"These patches do not look like a ColorChecker Classic: the best fit is {fit.residual:.0%} off. "
            "Check the corners or the 24 rows, and that the chart is evenly lit and not overexposed."
        )
    # The linear map's result for the calibrated values should give back what the camera saw under that light.
    linear = pair.linear.matrix.astype(np.float64)
    relit = np.linalg.pinv(linear @ lit[light]) @ linear @ response if light != "E" else np.eye(len(bands))
    fit = replace(fit, matrix=fit.matrix @ relit, offset=fit.offset @ relit)

    left_out = (np.setdiff1d(range(PATCHES), kept) + 1).tolist()
    decisions = [f"The bands were calibrated on a ColorChecker, with a residual of {fit.residual:.1%}."]
    decisions += [f"The chart was {way}."] * (way != "upright")
    decisions += [f"Its colours are best explained by the illuminant {light}."] * (light != "E")
    decisions += [
        f"Patches that were clipped or did not fit were left out: {', '.join(map(str, left_out))}."
    ] * bool(left_out)
    report = CalibrationReport(
        residual=fit.residual, illuminant=None if light == "E" else light, chart=chart.tolist()
    )
    return Correction(
        matrix=fit.matrix.tolist(), offset=fit.offset.tolist(), report=report, decisions=decisions
    )


def _trusted_patches(values: Doubles, target: Doubles) -> NDArray[np.intp]:
    """Leave out the few patches, such as a clipped white or one with glare, that the others contradict."""
    kept = np.arange(PATCHES)
    for _ in range(_MOST_LEFT_OUT):
        fit = _fit(values[kept], target[kept])
        rest = np.delete(kept, fit.errors.argmax())
        if fit.residual < 0.02 or _fit(values[rest], target[rest]).residual > 0.7 * fit.residual:
            break
        kept = rest
    return kept


def _refusal(detail: str) -> InvalidInput:
    return InvalidInput(detail, "invalid_calibration", "calibration")
