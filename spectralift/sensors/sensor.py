"""The few-band sensor, and the matrix that simulates it from a many-band cube."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from spectralift.cubes.bands import band_indices
from spectralift.cubes.cube import Floats
from spectralift.cubes.options import Bands, Wavelengths
from spectralift.errors import InvalidInput
from spectralift.models import Model
from spectralift.sensors.curves import (
    BUILT_IN,
    MAX_BANDS,
    Curve,
    built_in_curves,
    built_in_name,
    cell_widths,
    gaussians,
)
from spectralift.sensors.lights import Illuminant, light_at, light_name

LEAST_COVERED = 0.7
"""A band is dropped when the cubes cover less than this share of its response."""
_GAP_STEPS = 3
_SAME_NM = 0.05
_Name = Annotated[str, Field(max_length=120, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]


class Sensor(Model):
    """One of `name`, `bands`, `centres` with `fwhm`, and `csv`. A name may stand alone, as text."""

    name: str | None = None
    """A built-in sensor, such as `sentinel-2a` or `srgb`."""
    bands: Bands | None = None
    """Alone: indices of the cubes' own bands, from 0. With `name` or `csv`: which of its bands to use."""
    centres: Wavelengths | None = None
    """The centres of Gaussian bands, in nm."""
    fwhm: Wavelengths | None = None
    """Their full widths at half maximum, in the same unit: one for all, or one each."""
    csv: str | None = Field(None, max_length=2 << 20)
    """A response table's text: a column of wavelengths and a column a band, or `wavelength,fwhm`."""
    illuminant: Illuminant | None = None
    """The light on the scene: a CIE name such as `A` or `FL11`, a colour temperature in kelvin, or a table
    of wavelength and power, as text or as rows. By default the light is flat."""
    csv_name: _Name | None = None
    """What the pair's record calls the response table, such as its file's name."""
    illuminant_name: _Name | None = None
    """The same for an illuminant's table."""

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_description(self) -> Self:
        given = sum(part is not None for part in (self.name, self.centres, self.csv))
        if given > 1 or not (given or self.bands):
            raise ValueError("a sensor is one of {name}, {bands}, {centres, fwhm} and {csv}")
        if self.illuminant is not None and not given:
            raise ValueError(
                "an illuminant goes with a sensor that has responses, and not with {bands} alone"
            )
        if (self.centres is None) != (self.fwhm is None):
            raise ValueError("centres and fwhm go together")
        if self.centres and self.fwhm and len(self.fwhm) not in (1, len(self.centres)):
            raise ValueError(f"there are {len(self.centres)} centres but {len(self.fwhm)} widths in fwhm")
        if self.centres and (len(self.centres) > MAX_BANDS or max(*self.centres, *self.fwhm or ()) > 1e5):
            raise ValueError(
                f"a sensor has at most {MAX_BANDS} bands, with centres and fwhm up to 100,000 nm"
            )
        return self


class BuiltInSensor(Model):
    name: str
    description: str
    band_names: tuple[str, ...]
    wavelengths: tuple[float, ...]
    """Each band's centre in nm."""
    fwhm: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Response:
    """A sensor on one cube's bands. All but `dropped` speak of the kept bands only."""

    matrix: Floats
    """(cube's bands, sensor's bands): `cube @ matrix` is what the sensor sees.

    A column's sum is that band's value for white: 1, but for the X and Z of `cie-1931`.
    """
    wavelengths: tuple[float, ...] | None
    fwhm: tuple[float, ...] | None
    band_names: tuple[str, ...] | None
    dropped: list[tuple[int, str | None, str]]
    """The index, name and reason of each band that the cube cannot simulate."""
    label: str
    light: str | None = None
    """The illuminant in a few words."""


def built_in_sensors() -> list[BuiltInSensor]:
    return [
        BuiltInSensor(name=name, description=sensor.description, **_describe(built_in_curves(name)))
        for name, sensor in BUILT_IN.items()
    ]


def sensor_response(sensor: Sensor, wavelengths: ArrayLike | None, usable: ArrayLike) -> Response:
    """Put `sensor` on a cube's bands, given their `wavelengths` (nm, any order) and which hold data."""
    usable = np.asarray(usable, bool)
    centres = None if wavelengths is None else np.asarray(wavelengths, np.float64)
    if not (sensor.name or sensor.centres) and sensor.csv is None:
        return _own_bands(sensor.bands or (), centres, usable)
    if centres is None:
        raise InvalidInput(
            "This sensor needs the cubes' wavelengths, and they have none. "
            "Give `wavelengths` with each cube, or describe the sensor by band indices.",
            "wavelengths_needed",
        )
    label, curves, grid = _curves(sensor)
    on_grid = (
        grid is not None and len(grid) == len(centres) and np.allclose(grid, np.sort(centres), 0, _SAME_NM)
    )
    luminance = BUILT_IN[label].luminance if label in BUILT_IN else None
    sampling = Sampling(centres, usable, colorimetric=luminance is not None)
    kept, columns, dropped = [], [], []

    def weighed(curve: Curve) -> tuple[NDArray[np.float64], float]:
        lit = curve if sensor.illuminant is None else _under_light(curve, sensor.illuminant, label, on_grid)
        return sampling.row_by_row(lit) if on_grid else sampling.integrate(lit)

    white = None if luminance is None else weighed(built_in_curves(label)[luminance])[0].sum()
    for index, curve in enumerate(curves):
        weights, covered = weighed(curve)
        if covered >= LEAST_COVERED and weights.sum() > 0:
            kept.append(curve)
            columns.append(weights / (white or weights.sum()))
        else:
            reason = (
                f"the cubes cover {covered:.0%} of its response, which is centred at {curve.centre:.0f} nm"
            )
            dropped.append((index, curve.name, reason))
    if not kept:
        seen = [curve.centre for curve in curves]
        raise InvalidInput(
            f"The cubes ({centres.min():g} to {centres.max():g} nm) cover none of the sensor's bands "
            f"({min(seen):g} to {max(seen):g} nm). Check the wavelengths of both.",
            "invalid_sensor",
        )
    light = None if sensor.illuminant is None else light_name(sensor.illuminant, sensor.illuminant_name)
    matrix = np.stack(columns, axis=1).astype(np.float32)
    return Response(matrix, dropped=dropped, label=label, light=light, **_describe(kept))


def carried_over(
    response: Floats, grid: ArrayLike, wavelengths: ArrayLike, usable: ArrayLike
) -> tuple[Floats, NDArray[np.float64]]:
    """A `response` for bands at `grid`, put on a cube's bands; and how much of each column they cover."""
    sampling = Sampling(np.asarray(wavelengths, np.float64), np.asarray(usable, bool))
    if np.shape(grid) == np.shape(wavelengths) and np.allclose(grid, wavelengths, 0, _SAME_NM):
        parts = [sampling.masked(column) for column in response.T]
    else:
        parts = [sampling.spread(np.asarray(grid, np.float64), column) for column in response.T]
    weights, covered = map(np.array, zip(*parts, strict=True))
    totals = weights.sum(axis=1)
    return (weights.T * response.sum(axis=0) / np.where(totals, totals, 1)).astype(np.float32), covered


def _curves(sensor: Sensor) -> tuple[str, Sequence[Curve], NDArray[np.float64] | None]:
    """The sensor's label and curves, and the rows' wavelengths if it is a table."""
    grid = None
    curves: Sequence[Curve]
    if sensor.name:
        label = built_in_name(sensor.name)
        curves = built_in_curves(label)
    elif sensor.centres and sensor.fwhm:
        label, curves = "centres and widths", gaussians(sensor.centres, sensor.fwhm)
    else:
        from spectralift.sensors.response_table import parse_table  # Most programs start without it.

        label = f"response table {sensor.csv_name or ''}".strip()
        grid, curves = parse_table(sensor.csv or "")
    if sensor.bands:
        curves = [curves[index] for index in band_indices(sensor.bands, len(curves), _names(curves))]
    return label, curves, grid


def _under_light(curve: Curve, light: Illuminant, label: str, on_grid: bool) -> Curve:
    """A band's response to reflectance under a light, in place of any light that its curve includes."""
    at = curve.wavelengths
    # A lamp's lines may fall between the rows of a coarse table.
    at = at if on_grid else np.union1d(at, np.arange(np.ceil(at[0]), min(at[-1], 3000), 1.0))
    response = np.interp(at, curve.wavelengths, curve.response)
    included = light_at(BUILT_IN[label].light if label in BUILT_IN else "E", at)
    lit = response * light_at(light, at, response) / included
    if not lit.sum() > 0:
        raise InvalidInput(
            f"The illuminant has no power in the sensor's band at {curve.centre:.0f} nm.",
            "invalid_sensor",
            "sensor.illuminant",
        )
    return curve._replace(wavelengths=at, response=lit)


def _names(curves: Sequence[Curve]) -> tuple[str, ...] | None:
    names = tuple(curve.name for curve in curves if curve.name)
    return names if len(set(names)) == len(curves) else None


def _describe(curves: Sequence[Curve]) -> dict[str, Any]:
    return {
        "band_names": _names(curves),
        "wavelengths": tuple(curve.centre for curve in curves),
        "fwhm": tuple(curve.fwhm for curve in curves),
    }


def _own_bands(
    chosen: Sequence[int | str], centres: NDArray[np.float64] | None, usable: NDArray[np.bool_]
) -> Response:
    bands = band_indices(chosen, len(usable), None)
    if len(set(bands)) < len(bands):
        raise InvalidInput("The sensor lists a band twice. Give each index once.", "invalid_sensor")
    kept = [band for band in bands if usable[band]]
    if not kept:
        raise InvalidInput(
            "Every band of the sensor is no-data in the cubes. Choose others.", "invalid_sensor"
        )
    matrix = np.equal.outer(np.arange(len(usable)), kept).astype(np.float32)
    dropped: list[tuple[int, str | None, str]] = [
        (index, None, f"band {band} is no-data in the cubes")
        for index, band in enumerate(bands)
        if not usable[band]
    ]
    wavelengths = None if centres is None else tuple(centres[kept].tolist())
    return Response(matrix, wavelengths, None, None, dropped, "band indices")


class Sampling:
    """Where a cube measures the spectrum, which is taken as linear between neighbouring wavelengths."""

    def __init__(
        self, wavelengths: NDArray[np.float64], usable: NDArray[np.bool_], colorimetric: bool = False
    ) -> None:
        """A `colorimetric` spectrum is smooth, and goes on at its last value, so that white stays white."""
        if not usable.any():
            raise InvalidInput("The cubes hold nothing but no-data.")
        self.wavelengths, self.usable, self.colorimetric = wavelengths, usable, colorimetric
        self.knots, self.knot_of_band = np.unique(wavelengths[usable], return_inverse=True)
        steps = np.diff(self.knots)
        usual = _usual_steps(steps) if steps.size else np.ones(1)
        gaps = np.flatnonzero(steps > _GAP_STEPS * usual[: len(steps)])
        # Each run of bands between gaps also covers half a step beyond its ends.
        self.starts = self.knots[np.r_[0, gaps + 1]] - usual[np.r_[0, gaps]] / 2
        self.stops = self.knots[np.r_[gaps, -1]] + usual[np.r_[gaps, -1]] / 2
        self.firsts, self.lasts = self.knots[np.r_[0, gaps + 1]], self.knots[np.r_[gaps, -1]]

    def integrate(self, curve: Curve) -> tuple[NDArray[np.float64], float]:
        """Each band's weight in the integral of response × spectrum, and the share of the response covered.

        The sum runs over the wavelengths of both, so it does not matter which is sampled more finely.
        """
        inside = self.knots[(self.knots > curve.wavelengths[0]) & (self.knots < curve.wavelengths[-1])]
        nodes = np.union1d(curve.wavelengths, inside)
        return self.spread(nodes, np.interp(nodes, curve.wavelengths, curve.response) * cell_widths(nodes))

    def spread(self, nodes: NDArray[np.float64], mass: NDArray[Any]) -> tuple[NDArray[np.float64], float]:
        """The same for a weighted sum of the spectrum's values at some wavelengths."""
        run = np.maximum(np.searchsorted(self.starts, nodes, "right") - 1, 0)
        covered = np.where((nodes >= self.starts[run]) & (nodes <= self.stops[run]), mass, 0)
        count = len(self.knots)
        place = np.interp(np.clip(nodes, self.firsts[run], self.lasts[run]), self.knots, np.arange(count))
        lower, upper_share = place.astype(int), place % 1
        counted = mass if self.colorimetric else covered
        at_knots: NDArray[Any] = np.bincount(lower, counted * (1 - upper_share), count + 1)
        at_knots += np.bincount(lower + 1, counted * upper_share, count + 1)
        if self.colorimetric:
            # Straight lines cut a curve's bends by a twelfth of its second difference, up to 0.5 in ΔE.
            at_knots = at_knots[:count] - np.diff(at_knots[np.r_[0, :count, count - 1]], 2) / 12
        weights = np.zeros(len(self.usable))
        weights[self.usable] = (at_knots[:count] / np.bincount(self.knot_of_band))[self.knot_of_band]
        return weights, float(np.abs(covered).sum() / np.abs(mass).sum())

    def row_by_row(self, curve: Curve) -> tuple[NDArray[np.float64], float]:
        """The same for a table with one row for each of the cube's bands: its rows are the weights."""
        nearest = np.rint(np.interp(self.wavelengths, curve.wavelengths, np.arange(len(curve.wavelengths))))
        return self.masked(curve.response[nearest.astype(int)])

    def masked(self, rows: NDArray[Any]) -> tuple[NDArray[np.float64], float]:
        weights = np.where(self.usable, rows, 0)
        return weights, float(np.abs(weights).sum() / np.abs(rows).sum())


def _usual_steps(steps: NDArray[np.float64]) -> NDArray[np.float64]:
    """The sampling interval around each step: the third largest of the nine nearest.

    A median would fail where two spectrometers overlap and every other step is tiny.
    """
    if len(steps) < 9:
        return np.full(len(steps), np.sort(steps)[len(steps) // 2])
    return np.pad(np.sort(sliding_window_view(steps, 9))[:, -3], 4, "edge")
