"""Find the bands of one side of a pair in a cube."""

import numpy as np

from spectralift.cubes.bands import band_key, listed
from spectralift.cubes.cube import CubeInfo
from spectralift.errors import InvalidInput
from spectralift.pair import Side


def pick_bands(
    info: CubeInfo, side: Side, cube: str = "The cube", owner: str = "the pair"
) -> tuple[int, ...]:
    """The cube's band for each of the side's: by wavelength, else by name, else by position.

    `cube` and `owner` name the two in messages.
    """
    if info.wavelengths and side.wavelengths:
        return _by_wavelength(info.wavelengths, side.wavelengths, side.fwhm, cube, owner)
    if info.band_names and side.band_names:
        names, wanted = ([band_key(name) for name in n] for n in (info.band_names, side.band_names))
        # Names that share nothing come from different vocabularies, and say nothing about order.
        if len(set(names)) == len(names) and len(set(wanted)) == len(wanted) and set(names) & set(wanted):
            lacking = [name for name in side.band_names if band_key(name) not in names]
            if lacking:
                raise InvalidInput(
                    f"{cube} has no band named {listed(lacking)}, which {owner} needs. "
                    f"Its bands are {listed(info.band_names)}.",
                    "band_mismatch",
                )
            return tuple(names.index(name) for name in wanted)
    return _by_position(info, side, cube, owner)


def _by_wavelength(
    found: tuple[float, ...], wanted: tuple[float, ...], fwhm: tuple[float, ...] | None, cube: str, owner: str
) -> tuple[int, ...]:
    # Nominal and measured centres of one band differ: Sentinel-2's B8 is quoted at both 833 and 842 nm.
    tolerance = np.maximum(0.01 * np.array(wanted), np.array(fwhm or 0.0) / 4)
    distance = np.abs(np.subtract.outer(wanted, found))
    # Overlapping spectrometers put unrelated bands side by side, so an order that already fits is kept.
    if len(found) == len(wanted) and (distance.diagonal() <= np.minimum(tolerance, _gaps(wanted))).all():
        return tuple(range(len(wanted)))
    picked: dict[int, int] = {}
    near = np.argwhere(distance <= tolerance[:, None])
    for want, have in near[np.argsort(distance[tuple(near.T)], kind="stable")].tolist():
        if want not in picked and have not in picked.values():
            picked[want] = have
    lacking = [f"{centre:g}" for band, centre in enumerate(wanted) if band not in picked]
    if lacking:
        raise InvalidInput(
            f"{cube} has no band at {listed(lacking)} nm, which {owner} needs. "
            f"Its bands are at {listed([f'{centre:g}' for centre in found])} nm.",
            "band_mismatch",
        )
    return tuple(picked[band] for band in range(len(wanted)))


def _gaps(wavelengths: tuple[float, ...]) -> float:
    """Half the usual step between bands."""
    return float(np.median(np.diff(np.sort(wavelengths)))) / 2 if len(wavelengths) > 1 else np.inf


def _by_position(info: CubeInfo, side: Side, cube: str, owner: str) -> tuple[int, ...]:
    rows, _, bands = info.shape
    dropped = {band.index for band in side.dropped}
    if bands == side.bands:
        return tuple(range(bands))
    if bands == side.bands + len(dropped):
        return tuple(band for band in range(bands) if band not in dropped)
    fix = (
        f"Its shape is {info.shape}: if the bands come first, read or upload it with layout=chw."
        if rows in (side.bands, side.bands + len(dropped))
        else "With wavelengths or band names on both, the bands that are needed would be picked from it."
    )
    raise InvalidInput(f"{cube} has {bands} bands, but {owner} has {side.bands}. {fix}", "band_mismatch")
