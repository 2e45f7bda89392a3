"""Bands' names and wavelengths."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.labels import band_key, common_name
from spectralift.errors import InvalidInput

_NANOMETRES_IN = {
    "mm": 1e6,
    "millimeters": 1e6,
    "cm": 1e7,
    "centimeters": 1e7,
    "angstroms": 0.1,
    "angstrom": 0.1,
}
_NOT_LENGTHS = {"index", "ghz", "mhz"}
_WAVELENGTH = re.compile(
    r"(?<![0-9.])([0-9]+(?:[.,][0-9]+)?) ?(?:[nuµμ]m|(?:nano|micro)meters)(?![a-z])", re.I
)
_THOUSANDS = re.compile(r"(?<![0-9.,])([12]),([0-9]{3}(?:\.[0-9]+)? ?n)", re.I)
_SPAN = re.compile(
    r"([0-9]{1,6}(?:\.[0-9]+)?) ?(?:(?:[nuµμ]m)? ?(?:-|–|:|to) ?([0-9]{1,6}(?:\.[0-9]+)?) ?)?([nuµμ]m)?", re.I
)
_MOST_CHOSEN = 4096


def nanometres_per_unit(wavelengths: ArrayLike) -> float:
    """Tell nm from µm and m by size: files mislabel them often, and no imager works under 100 nm."""
    largest = np.max(wavelengths)
    return 1e9 if largest < 1e-4 else 1e3 if largest < 100 else 1.0


def in_nanometres(values: ArrayLike, factor: ArrayLike) -> tuple[float, ...]:
    """Rounded, so that 0.41 µm becomes 410 and not 409.99999999999994."""
    return tuple(np.round(np.multiply(values, factor, dtype=np.float64), 6).tolist())


def spectral_fields(
    wavelengths: ArrayLike | None, fwhm: ArrayLike | None = None, units: str = ""
) -> dict[str, tuple[float, ...]]:
    """A file's band centres and widths as fields of `CubeInfo`. Placeholders (1, 2, 3) are left out."""
    units = units.strip().lower()
    if wavelengths is None or units in _NOT_LENGTHS:
        return {}
    centres = as_printed(wavelengths)
    if not _all_positive(centres) or (
        len(centres) > 2 and np.array_equal(centres, np.arange(len(centres)) + 1)
    ):
        return {}
    factor: ArrayLike = _NANOMETRES_IN.get(units) or nanometres_per_unit(centres)
    if units in ("wavenumber", "cm-1", "1/cm"):
        factor = 1e7 / centres**2
    fields = {"wavelengths": in_nanometres(centres, factor)}
    if fwhm is not None and len(widths := as_printed(fwhm)) == len(centres) and _all_positive(widths):
        fields["fwhm"] = in_nanometres(widths, factor)
    return fields


def as_printed(values: ArrayLike) -> np.ndarray:
    """As float64, by way of text, so that a float32 418.24 does not become 418.239990."""
    # A user's own import of colour-science sets a print mode that drops digits.
    with np.printoptions(legacy=False):
        return np.ravel(values).astype(str).astype(np.float64)


def _all_positive(values: np.ndarray) -> bool:
    return bool(values.size and ((values > 1e-12) & (values < 1e12)).all())


def name_fields(names: Sequence[str | None]) -> dict[str, Any]:
    """A file's band names, and any wavelengths in them, as fields of `CubeInfo`.

    Names that only count the bands (`Band 1`) or give their wavelength (`450 nm`) are left out.
    """
    given = tuple(name[:200] for name in names if name)
    if not given or len(given) < len(names):
        return {}
    # A comma groups thousands in `1,200 nm`, and is a decimal mark in `900,5 nm` and `1,200 µm`.
    plain = [_THOUSANDS.sub(r"\1\2", name) for name in given]
    stated = [float(match[1].replace(",", ".")) for name in plain if (match := _WAVELENGTH.search(name))]
    stated = stated or _bare_wavelengths(given)
    fields: dict[str, Any] = spectral_fields(stated) if len(stated) == len(given) else {}
    rests = (_WAVELENGTH.sub("", name).strip(" ()").lower() for name in plain)
    if not all(rest in ("", f"band {number}") for number, rest in enumerate(rests, 1)):
        fields["band_names"] = given
    return fields


def _bare_wavelengths(names: Sequence[str]) -> list[float]:
    """From names such as `550` or MicaSense's `Red edge-717`. Numbers that only count up are none."""
    matches = [re.fullmatch(r"(.*?)[ _(-]*([1-9][0-9]{2,3}(?:\.[0-9]+)?)\)?", name) for name in names]
    numbers = [float(match[2]) for match in matches if match and (not match[1] or common_name(match[1]))]
    if len(numbers) < max(len(names), 2) or min(numbers) < 350 or max(numbers) > 2600:
        return []
    return numbers if np.ptp(numbers) >= len(numbers) else []


def band_indices(
    chosen: Sequence[int | str],
    count: int,
    names: Sequence[str] | None,
    wavelengths: Sequence[float] | None = None,
) -> list[int]:
    """The places of bands that were chosen by index, by name, by wavelength or by a range of wavelengths."""
    places = {band_key(name): index for index, name in enumerate(names or ())}
    places |= {name: index for index, name in enumerate(names or ())}
    indices = []
    for band in chosen:
        if isinstance(band, int) and 0 <= band < count:
            indices.append(band)
        elif (place := places.get(str(band), places.get(band_key(str(band))))) is not None:
            indices.append(place)
        elif wavelengths and isinstance(band, str) and (span := _span(band)):
            indices += _bands_in(span, np.array(wavelengths))
        else:
            ways = [
                f"by index, from 0 to {count - 1}",
                *[f"by name: {listed(names or ())}"] * bool(names),
                *["by wavelength, as in 550nm or 400-700nm"] * bool(wavelengths),
            ]
            raise InvalidInput(
                f"There is no band {str(band)[:40]!r}. Choose {', or '.join(ways)}.", "unknown_band"
            )
        if len(indices) > max(count, _MOST_CHOSEN):
            raise InvalidInput(f"At most {_MOST_CHOSEN} bands can be chosen.", "unknown_band")
    return indices


def _span(text: str) -> tuple[float, ...] | None:
    """One wavelength or a range's two ends, in nm. Without a unit, only numbers of that size are such."""
    if not (match := _SPAN.fullmatch(text)):
        return None
    ends, unit = sorted(float(end) for end in match.group(1, 2) if end), (match[3] or "").lower()
    if not unit and ends[0] < 100:
        return None
    return in_nanometres(ends, 1 if unit in ("", "nm") else 1000)


def _bands_in(span: tuple[float, ...], wavelengths: np.ndarray) -> list[int]:
    """Every band that is centred in a range, or the one nearest to a wavelength."""
    if len(span) == 2:
        found = np.flatnonzero((wavelengths >= span[0]) & (wavelengths <= span[1])).tolist()
    else:
        distances = np.abs(wavelengths - span[0])
        step = np.median(np.diff(np.sort(wavelengths))) if len(wavelengths) > 1 else 0
        found = [int(distances.argmin())] if distances.min() <= np.clip(step, 0.01 * span[0], 50) else []
    if not found:
        raise InvalidInput(
            f"There is no band at {' to '.join(f'{end:g}' for end in span)} nm. The bands run from "
            f"{wavelengths.min():g} to {wavelengths.max():g} nm, and the nearest is at "
            f"{wavelengths[np.abs(wavelengths - span[0]).argmin()]:g} nm.",
            "unknown_band",
        )
    return found


def listed(names: Iterable[str], most: int = 30) -> str:
    """Names from a user's file, cut to a length that fits in a message."""
    first = [name[:120] for name in islice(names, most + 1)]
    return ", ".join(first[:most]) + (", …" if len(first) > most else "")
