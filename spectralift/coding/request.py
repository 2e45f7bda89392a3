"""What can be checked about a reconstruction before any pixel is read. Free of numba."""

from collections.abc import Mapping
from typing import Any

from spectralift.coding.bands import pick_bands
from spectralift.coding.params import OmpParams, Params, common_params, parse_params
from spectralift.cubes.cube import CubeInfo
from spectralift.errors import InvalidInput
from spectralift.models import Model
from spectralift.pair import PairRecord

DEFAULT_SPARSITY = 6


class Request(Model):
    method: str
    params: dict[str, Any]
    """With defaults filled in, and `noise`, if given, as one value for each of the pair's bands."""
    bands: tuple[int, ...]
    """The input's band for each of the pair's few bands."""
    reference_bands: tuple[int, ...] | None
    """The reference's band for each band of the result."""
    result: CubeInfo

    @property
    def parsed(self) -> Params:
        return parse_params(self.method, self.params)


def check_request(
    info: CubeInfo,
    record: PairRecord,
    method: str,
    params: Mapping[str, Any],
    reference: CubeInfo | None = None,
) -> Request:
    """Match a cube to a pair and a method, or raise `InvalidInput`."""
    parsed = parse_params(method, params)
    bands = pick_bands(info, record.low)
    sparsity = checked_sparsity(common_params(params).sparsity, record.low.bands, record.atoms)
    if isinstance(parsed, OmpParams):
        parsed = parsed.replace(sparsity=sparsity)
    if parsed.noise is not None:
        parsed = parsed.replace(noise=_noise_by_band(parsed.noise, bands, info.shape[2]))
    if reference and reference.shape[:2] != info.shape[:2]:
        raise InvalidInput(
            f"The reference has {reference.shape[0]}×{reference.shape[1]} pixels, "
            f"but the cube has {info.shape[0]}×{info.shape[1]}. They must show the same pixels.",
            "size_mismatch",
        )
    high = record.high
    return Request(
        method=method,
        params=parsed.model_dump(mode="json"),
        bands=bands,
        reference_bands=pick_bands(reference, high, "The reference", "the result") if reference else None,
        result=CubeInfo(
            shape=(*info.shape[:2], high.bands),
            dtype="float32",
            wavelengths=high.wavelengths,
            fwhm=high.fwhm,
            band_names=high.band_names,
            crs=info.crs,
            transform=info.transform,
        ),
    )


def checked_sparsity(sparsity: int | None, bands: int, atoms: int) -> int:
    """The given sparsity or the default. No more atoms than bands can be independent."""
    most = min(bands, atoms)
    if sparsity and sparsity > most:
        raise InvalidInput(
            f"sparsity is {sparsity}, but with {bands} bands and {atoms} atoms it can be at most {most}.",
            "invalid_parameter",
        )
    return sparsity or min(DEFAULT_SPARSITY, most)


def _noise_by_band(noise: float | tuple[float, ...], bands: tuple[int, ...], count: int) -> tuple[float, ...]:
    if not isinstance(noise, tuple):
        return (noise,) * len(bands)
    if len(noise) != count:
        raise InvalidInput(
            f"noise has {len(noise)} values. Give one, or one for each of the cube's {count} bands.",
            "invalid_parameter",
        )
    return tuple(noise[band] for band in bands)
