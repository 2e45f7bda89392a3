"""Derived values as a few weighted sums of a spectrum, and a function of those sums.

The sums can be folded into any matrix that makes the spectra, so that these are never made. The function's
Jacobian carries the sums' covariance to the derived values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectralift.analysis import SRGB_NAMES
from spectralift.cubes.cube import CubeInfo, Floats
from spectralift.cubes.srgb import srgb_codes
from spectralift.derived.formulas import Term, parse_formula
from spectralift.derived.request import Derive
from spectralift.errors import InvalidInput
from spectralift.sensors.curves import colour_science
from spectralift.sensors.lights import Illuminant
from spectralift.sensors.sensor import Sampling, Sensor, sensor_response
from spectralift.sensors.simulation import seen_fields

_SLACK_NM = 1.0
"""How far past the first or last band of a run its value still counts, as centres are seldom round."""
_LAB_KNEE = 6 / 29
_LAB_MIX = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]], np.float32)


@dataclass(frozen=True, eq=False)
class Derivation:
    """The derived values of (pixels, bands) spectra are `finish(spectra @ matrix)`."""

    matrix: Floats
    """(bands, sums). Bad bands have no weight."""
    fields: dict[str, Any]
    """The fields of `CubeInfo` that describe the derived bands."""
    decisions: tuple[str, ...]
    """What was decided for the user, in plain sentences."""

    @property
    def count(self) -> int:
        return len(self.fields["band_names"] or self.matrix.T)

    def finish(self, linear: Floats) -> Floats:
        """(pixels, count) from (pixels, sums). A value that is not defined is NaN."""
        return linear

    def jacobian(self, linear: Floats) -> Floats | None:
        """The derivatives of `finish`, (pixels, count, sums), or None if it changes nothing."""
        return None


@dataclass(frozen=True, eq=False)
class _Indices(Derivation):
    """The sums are the values at `wavelengths`."""

    wavelengths: list[float]
    terms: list[Term]

    def finish(self, linear: Floats) -> Floats:
        spectrum, out = self._spectrum(linear), np.empty((len(linear), self.count), np.float32)
        with np.errstate(all="ignore"):
            for index, term in enumerate(self.terms):
                out[:, index] = term.at(spectrum, with_slopes=False)[0]
        out[np.isinf(out)] = np.nan
        return out

    def jacobian(self, linear: Floats) -> Floats:
        spectrum = self._spectrum(linear)
        out = np.zeros((len(linear), self.count, len(spectrum)), np.float32)
        with np.errstate(all="ignore"):
            for index, term in enumerate(self.terms):
                for nm, slope in term.at(spectrum, with_slopes=True)[1].items():
                    out[:, index, self.wavelengths.index(nm)] = slope
        return out

    def _spectrum(self, linear: Floats) -> dict[float, Floats]:
        return dict(zip(self.wavelengths, np.ascontiguousarray(linear.T), strict=True))


class _Lab(Derivation):
    """The sums are X, Y and Z, each over the white's (CIE 15)."""

    def finish(self, linear: Floats) -> Floats:
        toe = linear / (3 * _LAB_KNEE**2) + 4 / 29
        lab = np.where(linear > _LAB_KNEE**3, np.cbrt(linear), toe) @ _LAB_MIX.T
        lab[:, 0] -= 16
        return lab

    def jacobian(self, linear: Floats) -> Floats:
        return _LAB_MIX * (1 / (3 * np.cbrt(np.maximum(linear, _LAB_KNEE**3)) ** 2))[:, None]


class _Srgb(Derivation):
    """The sums are linear red, green and blue. Colours outside the gamut are not clipped."""

    def finish(self, linear: Floats) -> Floats:
        return srgb_codes(linear)

    def jacobian(self, linear: Floats) -> Floats:
        # A central difference, so that the curve is written once.
        step = 1e-2 * np.abs(linear) + 1e-5
        slopes = (srgb_codes(linear + step) - srgb_codes(linear - step)) / (2 * step)
        return slopes[:, None] * np.eye(3, dtype=np.float32)


def prepare(derive: Derive, info: CubeInfo) -> Derivation:
    """How to derive the values from spectra with the bands that `info` describes."""
    usable = ~np.isin(np.arange(info.shape[2]), info.bad_bands)
    if sensor := derive.sensor:
        lit = sensor if derive.illuminant is None else sensor.replace(illuminant=derive.illuminant)
        response = sensor_response(lit, info.wavelengths, usable)
        fields = seen_fields(response, info)
        return Derivation(response.matrix, fields, fields.pop("decisions"))
    if info.wavelengths is None:
        raise InvalidInput(
            "Indices and colours need the spectra's wavelengths, and they have none. "
            "Give `wavelengths` with the cube, or with the cubes that the pair is trained on.",
            "wavelengths_needed",
        )
    if derive.indices:
        return _indices(derive.indices, Sampling(np.array(info.wavelengths), usable))
    light = "D65" if derive.illuminant is None else derive.illuminant
    return _colour(derive.colour, light, info.wavelengths, usable)


def _indices(names: Sequence[str], sampling: Sampling) -> Derivation:
    terms = [parse_formula(name) for name in names]
    runs = list(zip(sampling.firsts, sampling.lasts, strict=True))
    columns = {}
    for name, term in zip(names, terms, strict=True):
        for nm in sorted(term.wavelengths):
            near = [np.clip(nm, *run) for run in runs if abs(np.clip(nm, *run) - nm) <= _SLACK_NM]
            if not near:
                covered = ", ".join(f"{first:g} to {last:g}" for first, last in runs[:12])
                raise InvalidInput(
                    f"The index {name[:80]!r} needs the value at {nm:g} nm, and the spectra cover "
                    f"{covered} nm.",
                    "invalid_parameter",
                    "derive.indices",
                )
            columns[nm] = sampling.spread(np.array(near[:1]), np.ones(1))[0]
    matrix = np.stack(list(columns.values()), axis=1).astype(np.float32)
    return _Indices(matrix, {"band_names": tuple(names)}, (), list(columns), terms)


def _colour(
    space: str | None, light: Illuminant, wavelengths: Sequence[float], usable: NDArray[np.bool_]
) -> Derivation:
    response = sensor_response(Sensor(name="cie-1931", illuminant=light), wavelengths, usable)
    if response.dropped:
        raise InvalidInput(
            "A colour needs the visible spectrum, from about 400 to 700 nm, and the spectra leave out much "
            f"of the observer's {' and '.join(str(name) for _, name, _ in response.dropped)}.",
            "invalid_parameter",
            "derive.colour",
        )
    xyz, white = response.matrix, response.matrix.sum(axis=0)
    if space == "xyz":
        return Derivation(xyz, {"band_names": ("X", "Y", "Z")}, ())
    if space == "lab":
        return _Lab(xyz / white, {"band_names": ("L*", "a*", "b*")}, ())
    # The eye adapts to the light, so its white becomes sRGB's own (CAT02).
    colour = colour_science()
    rgb = colour.XYZ_to_sRGB(xyz, colour.XYZ_to_xy(white), "CAT02", apply_cctf_encoding=False)
    return _Srgb(rgb.astype(np.float32), {"band_names": SRGB_NAMES}, ())
