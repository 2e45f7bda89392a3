"""How the training cubes fit together: their names, and the bands of each side. No pixel is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from spectralift.cubes.bands import in_nanometres, nanometres_per_unit
from spectralift.cubes.cube import CubeInfo
from spectralift.errors import InvalidInput
from spectralift.geo.grids import check_overlap
from spectralift.pairs.pair import Side
from spectralift.sensors.matching import BandLabels, BandMatch, match_bands
from spectralift.sensors.resampling import fit_bands
from spectralift.survey.bands import labels_of


class Described(Protocol):
    """A cube, or the record of a stored one."""

    @property
    def info(self) -> CubeInfo: ...

    @property
    def filename(self) -> str | None: ...


@dataclass(frozen=True)
class Layout:
    """One side of the examples."""

    side: Side
    names: list[str]
    """What to call each cube in the middle of a sentence."""
    matches: list[BandMatch]
    """How each cube gives the side's bands."""


def many_band_layout(cubes: Sequence[Described], grid: Sequence[float] | None) -> Layout:
    """The bands are `grid`, or else those of the first picture, within the range that all cubes cover."""
    names, infos = _names(cubes, "hyperspectral"), [cube.info for cube in cubes]
    for name, info in zip(names, infos, strict=True):
        if grid and not info.wavelengths:
            raise InvalidInput(
                f"A grid needs wavelengths, and {name} has none.", "wavelengths_needed", "grid"
            )
    first = min(infos, key=lambda info: (info.table, not info.wavelengths))
    side = (
        Side(bands=len(grid), wavelengths=in_nanometres(grid, nanometres_per_unit(grid)))
        if grid
        else _side_of(first)
    )

    def matched(side: Side) -> list[BandMatch]:
        pairs = zip(infos, names, strict=True)
        return [fit_bands(info, labels_of(side), _capital(name), "the pair") for info, name in pairs]

    matches = matched(side)
    if not grid and any(match.simulated for match in matches):
        ranges = [info.wavelengths for info in infos if info.wavelengths]
        lowest, highest = max(map(min, ranges)), min(map(max, ranges))
        kept = [band for band, centre in enumerate(side.wavelengths or ()) if lowest <= centre <= highest]
        if not kept:
            raise InvalidInput(
                "No part of the spectrum is covered by all the cubes.", "band_mismatch", "grid"
            )
        if len(kept) < side.bands:
            side = with_only(side, kept)
            matches = matched(side)
    return Layout(side, names, matches)


def few_band_layout(cubes: Sequence[Described], many: Sequence[Described], theirs: Layout) -> Layout:
    """The bands are the first cube's. Each cube must show the ground of its hyperspectral twin."""
    if len(cubes) != len(many):
        raise InvalidInput(
            f"There are {len(many)} hyperspectral cubes and {len(cubes)} few-band cubes. Give them in pairs.",
            "size_mismatch",
        )
    names, side = _names(cubes, "few-band"), _side_of(cubes[0].info)
    matches = []
    for few, twin, name, twin_name in zip(cubes, many, names, theirs.names, strict=True):
        if few.info.shape[2] > twin.info.shape[2]:
            raise InvalidInput(
                f"{_capital(name)} has {few.info.shape[2]} bands, and {twin_name} only {twin.info.shape[2]}. "
                "The pair is the wrong way round: give the cube with more bands as the hyperspectral one.",
                "pair_reversed",
            )
        check_overlap(twin.info, few.info, (twin_name, name))
        matches.append(match_bands(few.info, BandLabels.of(cubes[0].info), _capital(name), "the first"))
    return Layout(side, names, matches)


def with_only(side: Side, bands: Sequence[int]) -> Side:
    """A side with only some of its bands."""
    labels = {field: getattr(side, field) for field in ("wavelengths", "fwhm", "band_names")}
    return side.replace(bands=len(bands), **{f: [v[band] for band in bands] for f, v in labels.items() if v})


def _side_of(info: CubeInfo) -> Side:
    return Side(bands=info.shape[2], wavelengths=info.wavelengths, fwhm=info.fwhm, band_names=info.band_names)


def _names(cubes: Sequence[Described], kind: str) -> list[str]:
    return [f"the {kind} cube {(cube.filename or str(n))[:120]}" for n, cube in enumerate(cubes, 1)]


def _capital(name: str) -> str:
    return name[0].upper() + name[1:]
