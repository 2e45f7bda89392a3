"""The one rule by which a cube's bands are matched to those of a pair, a result or another cube.

A band is matched by what it measures: by its wavelength, else by its name. Position decides only when one
side says nothing about its bands, or when the user asks for it. Labels that do not fit are refused.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.bands import listed
from spectralift.cubes.cube import CubeInfo
from spectralift.cubes.labels import COMMON_BANDS, band_key, common_name, designation, natural, only_count
from spectralift.errors import InvalidInput
from spectralift.models import Model
from spectralift.sensors.curves import BUILT_IN, built_in_curves

MatchBy = Literal["meaning", "position"]
_FEWEST_BANDS, _WIDEST_STEP_NM = 8, 40
"""Fewer bands, or bands further apart, do not tell the spectrum between them."""
_SAME_NM = 0.05
_BROAD_NM = 40
_USUAL_STACKS = {
    "landsat-7": "1 2 3 4 5 7",
    "landsat-8": "2 3 4 5 6 7|1 2 3 4 5 6 7( 9)? 10 11",
    "sentinel-2a": "2 3 4 8( 11 12)?|(1 )?2 3 4 5 6 7 8( 9)? 11 12",
}
"""The numbers of the bands that people stack from each sensor."""
_IN_RESPONSE = 0.15
"""The share of its peak down to which a built-in band's response counts."""


@dataclass(frozen=True)
class BandLabels:
    """What one side knows about its bands."""

    count: int
    wavelengths: tuple[float, ...] | None = None
    fwhm: tuple[float, ...] | None = None
    names: tuple[str, ...] | None = None
    sensor: str | None = None
    unused: tuple[int, ...] = ()
    """The places of further bands, which the sensor has and this side does not use."""

    @classmethod
    def of(cls, info: CubeInfo) -> "BandLabels":
        return cls(info.shape[2], info.wavelengths, info.fwhm, info.band_names, info.sensor)

    @property
    def silent(self) -> bool:
        return not self.wavelengths and (not self.names or only_count(self.names))

    def label(self, band: int) -> str:
        name = self.names[band] if self.names else None
        if not self.wavelengths:
            return name or str(band)
        return f"{name} ({self.wavelengths[band]:g} nm)" if name else f"{self.wavelengths[band]:g} nm"

    def listing(self, bands: Sequence[int] | None = None) -> str:
        return listed(map(self.label, range(self.count) if bands is None else bands))


class BandMatch(Model):
    bands: tuple[int, ...]
    """The cube's band for each wanted band."""
    simulated: bool = False
    """Whether the wanted bands are first simulated from the cube's. `bands` then counts those."""
    decisions: tuple[str, ...] = ()
    """What was decided for the user, in plain sentences."""


def match_bands(
    info: CubeInfo,
    wanted: BandLabels | CubeInfo,
    cube: str = "The cube",
    owner: str = "the pair",
    by: MatchBy = "meaning",
) -> BandMatch:
    """Find each wanted band in a cube, or raise `InvalidInput`. `cube` and `owner` name the two sides."""
    sides = _Sides(info, BandLabels.of(wanted) if isinstance(wanted, CubeInfo) else wanted, cube, owner)
    return sides.by_position() if by == "position" else sides.by_meaning()


def is_spectrometer(info: CubeInfo) -> bool:
    """Whether a cube samples whole spectra: all but a few gaps between its bands are short."""
    if not info.wavelengths or len(info.wavelengths) < _FEWEST_BANDS or info.sensor in BUILT_IN:
        return False
    return bool(np.quantile(np.diff(np.sort(info.wavelengths)), 0.75) <= _WIDEST_STEP_NM)


def is_finer(info: CubeInfo, wanted: BandLabels) -> bool:
    """Whether the cube samples whole spectra, so that the wanted bands are to be simulated and not picked."""
    if not (wanted.wavelengths and wanted.fwhm and is_spectrometer(info)):
        return False
    if info.shape[2] <= wanted.count + len(wanted.unused):
        return False
    step = 2 * _half_step(info.wavelengths or ())
    has_each = len(_nearest(*_distances(BandLabels.of(info), wanted))) == wanted.count
    return not has_each or bool(np.median(info.fwhm or step) < 0.75 * np.median(wanted.fwhm))


def bands_present(info: CubeInfo, wanted: BandLabels) -> tuple[int, ...]:
    """The wanted bands that a cube's labels show it to have, and that it does not flag as bad."""
    # Bands that are only counted, B1 to B7, are not the first seven of a sensor that has more.
    if BandLabels.of(info).silent and not info.sensor:
        return ()
    sides = _Sides(info, wanted, "The cube", "the pair")
    pairs = {} if sides.other_family else sides.pairs()
    return tuple(band for band, own in sorted(pairs.items()) if own not in info.bad_bands)


class _Sides:
    def __init__(self, info: CubeInfo, wanted: BandLabels, cube: str, owner: str) -> None:
        self.info, self.found, self.wanted = info, _with_sensor_known(BandLabels.of(info), wanted), wanted
        self.cube, self.owner = cube, owner
        self._cube = cube[0].lower() + cube[1:]

    def by_meaning(self) -> BandMatch:
        found, wanted = self.found, self.wanted
        decisions = self.check_sensors()
        pairs = self.pairs()
        if len(pairs) < wanted.count:
            if self._position_decides(pairs):
                return self.by_position(asked=False)
            raise self._mismatch([band for band in range(wanted.count) if band not in pairs])
        bands = tuple(pairs[band] for band in range(wanted.count))
        if bands != tuple(range(found.count)):
            some = f"{len(bands)} of the {found.count}" if len(bands) < found.count else "The"
            used = f"{some} bands of {self._cube}"
            decisions.append(f"{used} were used in the order of {self.owner}: {found.listing(bands)}.")
        if found.wavelengths and wanted.wavelengths:
            distance, tolerance = _distances(found, wanted)
            decisions += [
                f"The band at {found.wavelengths[have]:g} nm stands for {wanted.label(want)} of "
                f"{self.owner}, within whose response it lies."
                for want, have in enumerate(bands)
                if distance[want, have] > tolerance[want, 0]
            ]
        return BandMatch(bands=bands, decisions=tuple(decisions))

    @property
    def other_family(self) -> bool:
        ours, theirs = self.found.sensor, self.wanted.sensor
        if ours not in BUILT_IN or theirs not in BUILT_IN or BUILT_IN[ours].family == BUILT_IN[theirs].family:
            return False
        # A product may be adjusted to another sensor's responses, as HLS S30 is, and then has its centres.
        models = (name for name, sensor in BUILT_IN.items() if sensor.family == BUILT_IN[theirs].family)
        own = np.array(self.info.wavelengths or ())
        shared = (
            sum(np.any(np.abs(own - c.centre) < _SAME_NM) for c in built_in_curves(name)) for name in models
        )
        return all(count < 3 for count in shared)

    def check_sensors(self) -> list[str]:
        ours, theirs = self.found.sensor, self.wanted.sensor
        if ours not in BUILT_IN or theirs not in BUILT_IN or ours == theirs:
            return []
        named = ours if self.info.sensor else BUILT_IN[ours].family
        fact = f"{self.cube} is from {named}, and {self.owner} is for {theirs}"
        if not self.other_family:
            adjusted = BUILT_IN[ours].family != BUILT_IN[theirs].family
            why = "to whose bands it was adjusted" if adjusted else "whose bands are nearly the same"
            return [f"{fact}, {why}."] if self.info.sensor else []
        raise InvalidInput(
            f"{fact}, whose bands measure other things. Its bands are "
            f"{BandLabels.of(self.info).listing()}; those of {self.owner} are {self.wanted.listing()}.",
            "band_mismatch",
        )

    def pairs(self) -> dict[int, int]:
        """The cube's band for as many of the wanted ones as can be found."""
        found, wanted = self.found, self.wanted
        if found.wavelengths and wanted.wavelengths:
            return _by_wavelength(found, wanted)
        return max(_by_name(found, wanted), _by_common_name(found, wanted), key=len)

    def _position_decides(self, pairs: dict[int, int]) -> bool:
        found, wanted = self.found, self.wanted
        numbered = [bool(side.names and all(map(designation, side.names))) for side in (found, wanted)]
        if all(numbered) or (found.wavelengths and wanted.wavelengths):
            return False
        if found.silent or wanted.silent:
            return True
        # Sensors number their bands by rising wavelength, so B2, B3, B8 fit any bands that rise as well.
        return not pairs and any(numbered) and _rises(found) and _rises(wanted)

    def by_position(self, asked: bool = True) -> BandMatch:
        found, wanted = self.found, self.wanted
        order = list(range(found.count))
        if not asked and found.names and found.silent and list(found.names) == sorted(found.names):
            # Sorting by alphabet puts `Band 10` before `Band 2`, which is no order that anybody gave.
            order.sort(key=list(map(natural, found.names)).__getitem__)
        if found.count == wanted.count + len(wanted.unused):
            order = [band for place, band in enumerate(order) if place not in wanted.unused]
        elif found.count != wanted.count:
            fix = (
                f"Its shape is {self.info.shape}: if the bands come first, read or upload it with layout=chw."
                if self.info.shape[0] in (wanted.count, wanted.count + len(wanted.unused))
                else "With wavelengths or band names on both, the bands that are needed would be picked."
            )
            raise InvalidInput(
                f"{self.cube} has {found.count} bands, but {self.owner} has {wanted.count}. {fix}",
                "band_mismatch",
            )
        if found.silent and wanted.silent and order == list(range(found.count)):
            return BandMatch(bands=tuple(order))
        ours = f" ({found.listing(order)})" if found.names or found.wavelengths else ""
        theirs = f"those of {self.owner}" if wanted.silent else wanted.listing()
        decision = f"The bands of {self._cube}{ours} were taken by position, as {theirs}."
        return BandMatch(bands=tuple(order), decisions=(decision,))

    def _mismatch(self, lacking: list[int]) -> InvalidInput:
        found, wanted = self.found, self.wanted
        if wanted.wavelengths and (found.wavelengths or not wanted.names):
            what = f"at {listed(f'{wanted.wavelengths[band]:g}' for band in lacking)} nm"
        else:
            what = f"named {listed((wanted.names or ())[band] for band in lacking)}"
        fix = "" if found.wavelengths else " If its names do not tell, give its `wavelengths`."
        return InvalidInput(
            f"{self.cube} has no band {what}, which {self.owner} needs. Its bands are {found.listing()}; "
            f"those of {self.owner} are {wanted.listing()}.{fix}",
            "band_mismatch",
        )


def _with_sensor_known(side: BandLabels, other: BandLabels) -> BandLabels:
    """A sensor's name gives its bands' wavelengths, and some bands' names give away their sensor."""
    keys = [band_key(name) for name in side.names or ()]
    if keys and not side.sensor and not side.wavelengths:
        return replace(side, sensor=_sensor_by_names(side.names or (), other))
    if side.sensor in BUILT_IN and keys and not side.wavelengths:
        centres = {band_key(curve.name or ""): curve.centre for curve in built_in_curves(side.sensor)}
        if centres.keys() >= set(keys):
            return replace(side, wavelengths=tuple(centres[key] for key in keys))
    return side


def _sensor_by_names(names: Sequence[str], other: BandLabels) -> str | None:
    """B5 is near infrared on Landsat 8 and red edge on Sentinel-2, so a bare number must not decide."""
    bands = [name for name in names if designation(name)]
    numbers = " ".join(sorted((band_key(name)[1:] for name in bands), key=natural))
    layers = {name.casefold() for name in names}
    if "8a" in numbers or (bands and "scl" in layers):
        return "sentinel-2a"
    usual = next((sensor for sensor, stack in _USUAL_STACKS.items() if re.fullmatch(stack, numbers)), None)
    if bands and ("qa_pixel" in layers or all(re.search(r"(?<![a-z])sr_b", name, re.I) for name in bands)):
        # Landsat's surface reflectance has a B6 only since Landsat 8. Fewer names fit any Landsat.
        newer = "6" in numbers.split() and any("sr_b6" in name for name in layers)
        if usual != "landsat-7" and (newer or not (other.sensor or "").startswith("landsat")):
            return "landsat-8"
        return usual if usual != "sentinel-2a" else None
    # Someone who made a pair for just these bands may have picked them from any sensor.
    return None if set(map(band_key, other.names or ())) == set(map(band_key, names)) else usual


def _by_wavelength(found: BandLabels, wanted: BandLabels) -> dict[int, int]:
    distance, tolerance = _distances(found, wanted)
    # Overlapping spectrometers put unrelated bands side by side, so an order that already fits is kept.
    closest = np.minimum(tolerance[:, 0], _half_step(wanted.wavelengths or ()))
    if found.count == wanted.count and (distance.diagonal() <= closest).all():
        return {band: band for band in range(wanted.count)}
    pairs = _nearest(distance, tolerance)
    if len(pairs) == wanted.count or not wanted.fwhm:
        return pairs
    centres, (lowest, highest) = np.array(found.wavelengths), _responses(wanted)
    within = (centres >= lowest[:, None]) & (centres <= highest[:, None])
    # A much narrower band does not see what a broad one does, wherever it lies.
    within &= np.array(found.fwhm or np.inf) >= np.array(wanted.fwhm)[:, None] / 2
    if found.sensor in BUILT_IN and wanted.sensor:
        # A known sensor's band stands for no other of its bands.
        named = _by_name(found, wanted)
        within &= np.equal.outer([named.get(band, -1) for band in range(wanted.count)], range(found.count))
    return _nearest(distance, np.where(within, np.inf, -1), pairs)


def _distances(found: BandLabels, wanted: BandLabels) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """(wanted, found): how far apart two centres are, and (wanted, 1): how far those of one band may be.

    Nominal and measured centres differ: Sentinel-2's B8 is quoted at both 833 and 842 nm.
    """
    centres = np.array(wanted.wavelengths)[:, None]
    tolerance = np.maximum(0.01 * centres, np.reshape(wanted.fwhm or 0.0, (-1, 1)) / 4)
    return np.abs(centres - np.array(found.wavelengths)), tolerance


def _responses(side: BandLabels) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Where each band's response starts and ends."""
    centres, widths = np.array(side.wavelengths), np.array(side.fwhm)
    reach = np.where(widths >= _BROAD_NM, 0.75, 0.5) * widths
    lowest, highest = centres - reach, centres + reach
    curves = {curve.name: curve for curve in built_in_curves(side.sensor)} if side.sensor in BUILT_IN else {}
    for band, name in enumerate(side.names or ()):
        if curve := curves.get(name):
            seen = curve.wavelengths[curve.response >= _IN_RESPONSE * curve.response.max()]
            lowest[band], highest[band] = seen[0], seen[-1]
    return lowest, highest


def _nearest(
    distance: NDArray[np.float64], tolerance: NDArray[np.float64], settled: dict[int, int] | None = None
) -> dict[int, int]:
    """Pair rows with columns, the closest first, each at most once."""
    pairs = dict(settled or {})
    taken, near = set(pairs.values()), np.argwhere(distance <= tolerance)
    for want, have in near[np.argsort(distance[tuple(near.T)], kind="stable")].tolist():
        if want not in pairs and have not in taken:
            pairs[want] = have
            taken.add(have)
    return pairs


def _by_name(found: BandLabels, wanted: BandLabels) -> dict[int, int]:
    for spelling in (band_key, str.casefold):
        ours, theirs = ([spelling(name) for name in side.names or ()] for side in (found, wanted))
        if len(set(ours)) == len(ours) and len(set(theirs)) == len(theirs):
            places = {key: band for band, key in enumerate(ours)}
            return {band: places[key] for band, key in enumerate(theirs) if key in places}
    return {}


def _by_common_name(found: BandLabels, wanted: BandLabels) -> dict[int, int]:
    ours, theirs = _ranges(found), _ranges(wanted)[:, None]
    (centre, lowest, highest), (other, other_lowest, other_highest) = ours.T, theirs.transpose(2, 0, 1)
    fits = ((lowest <= other) & (other <= highest)) | ((other_lowest <= centre) & (centre <= other_highest))
    return _nearest(np.abs(centre - other), np.where(fits, np.inf, -1))


def _ranges(side: BandLabels) -> NDArray[np.float64]:
    """(bands, 3): each band's centre, and the lowest and highest that it may be. NaN where it is unknown."""
    if side.wavelengths:
        return np.repeat(np.array(side.wavelengths)[:, None], 3, axis=1)
    keys = [common_name(name) for name in side.names or [""] * side.count]
    return np.array([COMMON_BANDS[key][:3] if key and keys.count(key) == 1 else [np.nan] * 3 for key in keys])


def _rises(side: BandLabels) -> bool:
    numbers = [designation(name) for name in side.names or [""]]
    if all(numbers) and not side.wavelengths:
        return numbers == sorted(numbers, key=lambda number: natural(number or ""))
    return bool((np.diff(_ranges(side)[:, 0]) > 0).all())


def _half_step(wavelengths: tuple[float, ...]) -> float:
    """Half the usual step between bands."""
    return float(np.median(np.diff(np.sort(wavelengths)))) / 2 if len(wavelengths) > 1 else np.inf
