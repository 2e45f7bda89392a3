"""Spectra held as a few coefficients a pixel times one small basis, and expanded only where they are read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats, Raster
from spectralift.cubes.int16 import largest_size, round_steps
from spectralift.kernels.threads import in_chunks

_EXACT, _LEADING = 16, 4
"""Up to the first number of coefficients are all stored as float32. Of more, only the second number is."""
_CHUNK_PIXELS = 2048


def packed_type(count: int) -> np.dtype[Any]:
    """How a pixel's coefficients are stored.

    The basis is orthonormal, and its first rows hold most of a spectrum. The other coefficients are 16-bit
    multiples of a step that each pixel has to itself, so no pixel's precision depends on another pixel.
    """
    if count <= _EXACT:
        return np.dtype([("leading", "<f4", (count,))])
    return np.dtype([("leading", "<f4", (_LEADING,)), ("step", "<f4"), ("rest", "<i2", (count - _LEADING,))])


def pack(coefficients: Floats) -> NDArray[np.void]:
    """(rows, columns, count) as (rows, columns, 1) of `packed_type`."""
    *size, count = coefficients.shape
    pixels = coefficients.reshape(-1, count)
    if count <= _EXACT:
        return np.ascontiguousarray(coefficients, "<f4").view(packed_type(count))
    packed = np.empty(len(pixels), packed_type(count))

    def pack_part(start: int, stop: int) -> None:
        part, out = pixels[start:stop], packed[start:stop]
        # NumPy finds each pixel's largest coefficient fastest when the pixels lie along the rows.
        rest = np.array(part[:, _LEADING:].T, order="C")
        step = np.abs(rest).max(0) / np.float32(32767) + np.finfo(np.float32).tiny
        out["leading"], out["step"] = part[:, :_LEADING], step
        with np.errstate(invalid="ignore"):
            rest *= 1 / step
            out["rest"] = np.rint(rest, out=rest).astype(np.int16).T

    in_chunks(pack_part, len(pixels), 4000)
    return packed.reshape(*size, 1)


def unpack(stored: NDArray[Any]) -> Floats:
    """The (rows, columns, count) coefficients of a window, whether it is packed or not."""
    if not stored.dtype.names:
        return stored
    pixels = stored[..., 0]
    if "rest" not in stored.dtype.names:
        return pixels["leading"]
    out = np.empty((*pixels.shape, _LEADING + pixels["rest"].shape[-1]), np.float32)
    out[..., :_LEADING], out[..., _LEADING:] = pixels["leading"], pixels["rest"]
    out[..., _LEADING:] *= pixels["step"][..., None]
    return out


def opaque(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type to copy pixels in. NumPy copies packed ones field by field, which is many times as slow."""
    return np.dtype((np.void, dtype.itemsize)) if dtype.names else dtype


def clamp(values: Floats) -> None:
    """Raise values below zero to zero, in place. NumPy is four times as slow with a scalar zero."""
    np.maximum(values, np.zeros(values.shape[-1], np.float32), out=values)


@dataclass(frozen=True)
class Factored:
    """A raster whose values are `coefficients @ basis`."""

    coefficients: Raster
    """(rows, columns, count) with NaN at no-data, or what `pack` makes of that."""
    basis: Floats
    """(count, bands), with NaN in each band that has no values."""
    nonnegative: bool = False
    """Whether values below zero are raised to zero."""
    scale: float | None = None
    """If given, the values are int16 multiples of it."""
    root: bool = False
    """Whether the product is a variance, and the values are its square root."""
    to_planes: Callable[[Floats, Floats, float, Floats], None] | None = None
    """`kernels.dense.map_to_planes`, where kernels are loaded anyway. It is faster than NumPy."""

    @property
    def is_linear(self) -> bool:
        """Whether the values are the product itself, so that a matrix can be folded into the basis."""
        return not (self.nonnegative or self.scale or self.root)

    def __getitem__(self, window: tuple[slice, slice], /) -> NDArray[Any]:
        stored = self.coefficients[window]
        out = np.empty((*stored.shape[:2], self.basis.shape[1]), np.int16 if self.scale else np.float32)
        step = max(1, _CHUNK_PIXELS // max(1, stored.shape[1]))
        for top in range(0, len(stored), step):
            pixels = unpack(stored[top : top + step]).reshape(-1, len(self.basis))
            self.expand(pixels, out[top : top + step].reshape(len(pixels), out.shape[2]))
        return out

    def with_bands(self, bands: list[int] | slice) -> "Factored":
        return replace(self, basis=self.basis[:, bands])

    def expand(self, pixels: Floats, out: NDArray[Any], planar: bool = False) -> None:
        """Fill `out`, (pixels, bands) or if `planar` (bands, pixels), from (pixels, count) coefficients."""
        basis = self.basis / np.float32(self.scale ** (1 + self.root)) if self.scale else self.basis
        values = np.empty(out.shape, np.float32) if self.scale else out
        if planar and self.to_planes:
            self.to_planes(pixels, basis.T, 0.0 if self.nonnegative else -np.inf, values)
        else:
            with np.errstate(invalid="ignore", over="ignore"):
                np.matmul(basis.T, pixels.T, out=values) if planar else np.matmul(pixels, basis, out=values)
            if self.nonnegative:
                clamp(values)
        if self.root:
            np.sqrt(values, out=values)
        if self.scale:
            round_steps(values, self.scale, out, signed=not (self.nonnegative or self.root))

    def largest_above(self, window: tuple[slice, slice], bound: float) -> float:
        """The size of a window's largest finite value, if that is above `bound`; or else some smaller size.

        Only the pixels whose coefficients are large enough to exceed the bound are expanded.
        """
        pixels = unpack(self.coefficients[window]).reshape(-1, len(self.basis))
        with np.errstate(invalid="ignore", over="ignore"):
            bright = pixels[
                np.abs(pixels) @ np.fmax.reduce(np.abs(self.basis), 1, initial=0) > bound ** (1 + self.root)
            ]
        self.expand(bright, values := np.empty((len(bright), self.basis.shape[1]), np.float32))
        return largest_size(values)
