"""The few spectra that span a coarse cube, and its noise."""

from itertools import islice
from typing import Self

import numpy as np

from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.validity import bands_and_pixels
from spectralift.cubes.windows import Window
from spectralift.fusion.components import bounded
from spectralift.fusion.guides import Matrix
from spectralift.fusion.samples import fullest, read, spread_over
from spectralift.kernels.sharpening import FIRST
from spectralift.kernels.simd import LANES
from spectralift.models import Model

_ROWS, _RARE_ROWS = 2 * LANES - FIRST, 6
_SIDE, _TRIES = 32, 1024
_SAMPLED, _SCANNED, _AT_ONCE = 2 << 20, 512 << 20, 4 << 20
"""In values: for the common spectra, in the search for rare ones, and in one read."""
_RARE = 4
"""Times the energy that the common spectra leave of nine cells in ten."""
_FEWEST_FOR_NOISE = 15
"""With fewer bands, no component is sure to hold only noise."""


class Spectra(Model):
    known: tuple[int, ...]
    """The cube's bands that have values."""
    rows: Matrix
    """(n, known bands), orthonormal."""
    noise: tuple[float, ...]
    """The variance of the noise in a cell's coefficient on each row."""
    left_out: tuple[float, ...]
    """In each known band, the variance of what the rows do not span."""

    @classmethod
    def fit(cls, cube: Cube, cells: Window) -> Self | None:
        """None if these cells are all no-data."""
        windows = ((read(cube, window), window) for window in spread_over(cells, _SIDE, _TRIES))
        sample = [
            v.reshape(-1, v.shape[2]) for v, _ in fullest(windows, _SAMPLED // (_SIDE**2 * cube.shape[2]) + 1)
        ]
        if not sample:
            return None
        pixels = np.concatenate(sample)
        known = np.flatnonzero(bands_and_pixels(np.isfinite(pixels))[0])
        pixels = bounded(_valid(pixels[:, known]).astype(np.float64))
        if not len(pixels):
            return None
        energies, axes = np.linalg.eigh(pixels.T @ pixels / len(pixels))
        energies, rows = energies[::-1].clip(0), axes.T[::-1][:_ROWS]
        noise = energies[min(_ROWS, 2 * len(known) // 3) :].mean() * (len(known) >= _FEWEST_FOR_NOISE)
        # A small sample's weak components gather noise, up to Marchenko and Pastur's edge.
        edge = noise * (1 + np.sqrt(len(known) / len(pixels))) ** 2
        noise += (edge - noise) * (edge / np.maximum(energies[:_ROWS], edge + 1e-300))
        left = np.square(pixels - pixels @ rows.T @ rows)
        if len(known) > _ROWS:
            usual = np.quantile(left.sum(1), 0.9) + 1e-6 * energies[0]
            rows = _with_rare(rows, cube, cells, known.tolist(), _RARE * usual)
        return cls(
            known=known.tolist(),
            rows=rows.round(7).tolist(),
            noise=noise.tolist(),
            left_out=left.mean(0).tolist(),
        )

    def coefficients(self, cube: Cube, cells: Window) -> Floats:
        """(rows, columns, n), with NaN at no-data, at fill, and off the cube."""
        values = read(cube, cells, self.known)
        with np.errstate(invalid="ignore", over="ignore"):
            found = values.reshape(-1, values.shape[2]) @ np.array(self.rows, np.float32).T
        found[(found[:, 0] == 0) & (found[:, -1] == 0)] = np.nan
        return found.reshape(*values.shape[:2], -1)


def _valid(pixels: Floats) -> Floats:
    with np.errstate(over="ignore"):
        energy = np.vecdot(pixels, pixels)
    return pixels[np.isfinite(energy) & (energy > 0)]


def _with_rare(rows: np.ndarray, cube: Cube, cells: Window, known: list[int], least: float) -> np.ndarray:
    """The rows, with the weakest given up for what the whole cube has beyond them, such as a mineral's."""
    height = max(1, _AT_ONCE // (len(cells[1]) * len(known)))
    strips, axes, gram = cells.tiles(height, len(cells[1])), rows.astype(np.float32), 0.0
    for strip in islice(strips, 0, None, len(strips) * _AT_ONCE // _SCANNED + 1):
        pixels = read(cube, strip, known).reshape(-1, len(known))
        with np.errstate(invalid="ignore", over="ignore"):
            spanned = pixels @ axes.T
            left = np.vecdot(pixels, pixels) - np.vecdot(spanned, spanned)
        rare = _valid(pixels[left > least]).astype(np.float64)
        rare -= rare @ rows.T @ rows
        rare = rare[np.vecdot(rare, rare) > least]
        # Each cell has one vote, so that a few spikes do not outweigh a field.
        gram = gram + (rare.T / np.vecdot(rare, rare)) @ rare
    votes, directions = np.linalg.eigh(gram)
    added = directions.T[votes > 0.8][::-1][:_RARE_ROWS]
    return np.vstack([rows[: len(rows) - len(added)], added])
