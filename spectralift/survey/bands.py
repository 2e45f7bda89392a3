"""Find the bands of a pair in a cube, by the rule of `sensors.matching`."""

from dataclasses import replace
from itertools import chain

import numpy as np

from spectralift.cubes.cube import Cube, CubeInfo, Floats
from spectralift.cubes.mixing import mixed, usable_bands
from spectralift.errors import InvalidInput
from spectralift.pairs.pair import Pair, PairRecord, Side
from spectralift.sensors.matching import BandLabels, BandMatch, MatchBy, bands_present, is_finer, match_bands
from spectralift.sensors.sensor import LEAST_COVERED, Sensor, carried_over, sensor_response
from spectralift.survey.photos import as_photo, photo_info

_FEWEST_BANDS = 3
_STRANGE_BANDS = 1
"""A stack may carry one band that its sensor's pair does not know, such as a thermal or a quality band."""


def labels_of(side: Side, sensor: str | None = None) -> BandLabels:
    unused = tuple(band.index for band in side.dropped)
    return BandLabels(side.bands, side.wavelengths, side.fwhm, side.band_names, sensor, unused)


def with_empty_bands_flagged(cube: Cube) -> Cube:
    """The cube with its wholly no-data bands among `bad_bands`, so that they are set aside like those."""
    info, middle = cube.info, cube.shape[0] // 2
    if info.nodata is None and np.dtype(info.dtype).kind != "f":
        return cube
    seen = np.isin(np.arange(cube.shape[2]), info.bad_bands)
    # One row nearly always settles it.
    for rows in chain([slice(middle, middle + 1)], cube.strips()):
        seen |= np.isfinite(cube.values(rows)).any((0, 1))
        if seen.all():
            return cube
    if seen.sum() == len(info.bad_bands):
        return cube
    return replace(
        cube, info=info.replace(bad_bands=sorted({*info.bad_bands, *np.flatnonzero(~seen).tolist()}))
    )


def bands_to_use(info: CubeInfo, record: PairRecord, by: MatchBy) -> tuple[tuple[int, ...] | None, list[str]]:
    """The few bands to go on with, if a cube lacks some that the pair's prior can spare; and a decision."""
    wanted = labels_of(record.low, record.sensor)
    if not record.prior or by != "meaning" or is_finer(info, wanted):
        return None, []
    try:
        match = match_bands(info, wanted)
        if BandLabels.of(info).silent and info.shape[2] != wanted.count and not info.sensor:
            return None, []  # With further bands and no labels, the places of the rest would be lost.
        present = tuple(band for band, own in enumerate(match.bands) if own not in info.bad_bands)
    except InvalidInput:
        present = bands_present(info, wanted)
        # A cube with other bands in their place is from another sensor.
        if info.shape[2] - len(present) > len(wanted.unused) + _STRANGE_BANDS and info.sensor is None:
            return None, []
    if not _FEWEST_BANDS <= len(present) < wanted.count:
        return None, []
    lacking = wanted.listing([band for band in range(wanted.count) if band not in present])
    return present, [f"The cube lacks {lacking}, so the result rests on its other {len(present)} bands."]


def match_input(info: CubeInfo, record: PairRecord, by: MatchBy = "meaning") -> BandMatch:
    """Where the pair's few bands are in what `as_seen` gives for a cube. No pixel is read."""
    wanted = labels_of(record.low, record.sensor)
    if by == "meaning" and is_finer(info, wanted):
        _nominal_response(info, wanted, ~np.isin(np.arange(info.shape[2]), info.bad_bands))
        decision = f"The cube's {info.shape[2]} bands were seen through the response of the pair's sensor."
        return BandMatch(bands=tuple(range(wanted.count)), simulated=True, decisions=(decision,))
    good = tuple(band for band in range(info.shape[2]) if band not in info.bad_bands)
    if record.prior and info.bad_bands and BandLabels.of(info).silent and len(good) == wanted.count:
        return BandMatch(bands=good)
    match = match_bands(photo_info(info, record, record.level), wanted, by=by)
    if bad := [band for band in match.bands if band in info.bad_bands]:
        raise InvalidInput(
            f"The cube's band {BandLabels.of(info).listing(bad)} is flagged as bad or wholly no-data, "
            "and the pair needs it. Train a pair without that band.",
            "band_mismatch",
        )
    return match


def as_seen(cube: Cube, pair: Pair, by: MatchBy = "meaning") -> Cube:
    """What the pair's sensor would see of a cube of whole spectra, or the light in a photo's codes."""
    info, low, high = cube.info, pair.record.low, pair.record.high
    wanted = labels_of(low, pair.record.sensor)
    if by != "meaning" or not is_finer(info, wanted):
        return as_photo(cube, pair)
    usable, response = usable_bands(cube), pair.linear.response
    if response is None or not high.wavelengths:
        matrix = _nominal_response(info, wanted, usable)
    else:
        matrix, covered = carried_over(response, high.wavelengths, info.wavelengths or (), usable)
        _check_covered(info, wanted, np.flatnonzero(covered < LEAST_COVERED).tolist())
    seen = mixed(cube, matrix, wavelengths=low.wavelengths, fwhm=low.fwhm, band_names=low.band_names)
    return replace(seen, info=seen.info.replace(decisions=info.decisions))


def _nominal_response(info: CubeInfo, wanted: BandLabels, usable: np.ndarray) -> Floats:
    """Gaussian bands of the pair's centres and widths."""
    sensor = Sensor(centres=wanted.wavelengths, fwhm=wanted.fwhm)
    response = sensor_response(sensor, info.wavelengths, usable)
    _check_covered(info, wanted, [index for index, _, _ in response.dropped])
    return response.matrix


def _check_covered(info: CubeInfo, wanted: BandLabels, lacking: list[int]) -> None:
    if lacking and info.wavelengths:
        raise InvalidInput(
            f"The cube's bands, from {min(info.wavelengths):g} to {max(info.wavelengths):g} nm, do not cover "
            f"{wanted.listing(lacking)}, which the pair needs.",
            "band_mismatch",
        )
