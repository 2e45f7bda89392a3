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

    def in_order(self, order: Sequence[int]) -> "Layout":
        return Layout(self.side, [self.names[n] for n in order], [self.matches[n] for n in order])


def many_band_layout(cubes: Sequence[Described], wavelengths: Sequence[float] | None) -> Layout:
    """The bands are `wavelengths`, or else the coarsest picture's, within the range that all cubes cover."""
    names, infos = _names(cubes, "hyperspectral"), [cube.info for cube in cubes]
    _require_one_quantity(infos, names)
    for name, info in zip(names, infos, strict=True):
        if wavelengths and not info.wavelengths:
            raise InvalidInput(
                f"To choose the results' wavelengths, every cube needs its own, and {name} has none.",
                "wavelengths_needed",
                "wavelengths",
            )
    model = _model(infos)
    side = _side_of(infos[model])
    if wavelengths:
        side = Side(
            bands=len(wavelengths), wavelengths=in_nanometres(wavelengths, nanometres_per_unit(wavelengths))
        )
    owner = "the pair" if wavelengths else names[model]

    def matched(side: Side) -> list[BandMatch]:
        pairs = zip(infos, names, strict=True)
        return [fit_bands(info, labels_of(side), _capital(name), owner) for info, name in pairs]

    matches = matched(side)
    if not wavelengths and any(match.simulated for match in matches):
        labelled = [
            (info.wavelengths, name) for info, name in zip(infos, names, strict=True) if info.wavelengths
        ]
        lowest, latest = max((min(centres), name) for centres, name in labelled)
        highest, earliest = min((max(centres), name) for centres, name in labelled)
        kept = [band for band, centre in enumerate(side.wavelengths or ()) if lowest <= centre <= highest]
        if not kept:
            raise InvalidInput(
                f"No band is covered by all the cubes: {earliest} ends at {highest:g} nm, and {latest} "
                f"starts at {lowest:g} nm.",
                "band_mismatch",
            )
        if len(kept) < side.bands:
            side = side.only(kept)
            matches = matched(side)
    return Layout(side, names, matches)


def few_band_layout(cubes: Sequence[Described], many: Sequence[Described], theirs: Layout) -> Layout:
    """The bands are one cube's, which all must have. Each must show its hyperspectral twin's ground."""
    if len(cubes) != len(many):
        raise InvalidInput(
            f"There are {len(many)} hyperspectral cubes and {len(cubes)} few-band cubes. Give them in pairs.",
            "size_mismatch",
        )
    names, infos = _names(cubes, "few-band"), [cube.info for cube in cubes]
    _require_one_quantity(infos, names)
    model, matches = _model(infos), []
    for few, twin, name, twin_name in zip(cubes, many, names, theirs.names, strict=True):
        if few.info.shape[2] > twin.info.shape[2]:
            raise InvalidInput(
                f"{_capital(name)} has {few.info.shape[2]} bands, and {twin_name} only {twin.info.shape[2]}. "
                "The pair is the wrong way round: give the cube with more bands as the hyperspectral one.",
                "pair_reversed",
            )
        check_overlap(twin.info, few.info, (twin_name, name))
        matches.append(match_bands(few.info, BandLabels.of(infos[model]), _capital(name), names[model]))
    return Layout(_side_of(infos[model]), names, matches)


def _model(infos: Sequence[CubeInfo]) -> int:
    """The cube whose bands a side takes, whatever their order: labelled, a picture, and with few bands."""

    def rank(number: int) -> tuple[object, ...]:
        info = infos[number]
        labels = info.wavelengths or (), info.fwhm or (), info.band_names or ()
        return info.table, not info.wavelengths, info.shape[2], *(not given for given in labels), *labels

    return min(range(len(infos)), key=rank)


def _require_one_quantity(infos: Sequence[CubeInfo], names: Sequence[str]) -> None:
    stated = {info.quantity: name for info, name in zip(infos, names, strict=True) if info.quantity}
    if len(stated) > 1:
        kinds = ", but ".join(f"{name} holds {quantity}" for quantity, name in stated.items())
        raise InvalidInput(f"{_capital(kinds)}. Train on examples of one quantity.", "quantity_mismatch")


def _side_of(info: CubeInfo) -> Side:
    return Side(bands=info.shape[2], wavelengths=info.wavelengths, fwhm=info.fwhm, band_names=info.band_names)


def _names(cubes: Sequence[Described], kind: str) -> list[str]:
    return [f"the {kind} cube {(cube.filename or str(n))[:120]}" for n, cube in enumerate(cubes, 1)]


def _capital(name: str) -> str:
    return name[0].upper() + name[1:]
