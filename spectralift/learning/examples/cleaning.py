"""Find the noise in training cubes, and take it out of them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spectralift.coders.auto.context import Workspace
from spectralift.coders.auto.denoiser import DenoiserFrame
from spectralift.cubes.cube import Floats
from spectralift.kernels.sizes import COMPONENTS
from spectralift.kernels.threads import in_chunks
from spectralift.learning.examples.examples import Examples
from spectralift.rounding import ceil_div
from spectralift.survey.cells import brightness, cut_cells, evenly, is_lit, typical
from spectralift.survey.noise import Statistics, measure

_MOST_BANDS = 448
"""More bands are denoised in groups, since a covariance grows with the square of their number."""
_NOISY_ABOVE = 1.5e-3
"""The share of a typical band's energy, 28 dB down, from which denoising gains more than it blurs."""


def survey(tiles: Floats, examples: Examples) -> dict[int, Statistics]:
    """The statistics of each source's part of one side of the examples."""
    sources = np.unique(examples.source).tolist()

    def one(number: int, _: int) -> Statistics:
        own = np.flatnonzero(examples.source == sources[number])
        own = own[evenly(len(own), max(1, (1 << 17) // examples.chosen[0].size))]
        # Whole rows of cells, so that each tile has its say in a sample of about 2,000 cells.
        step = len(own) * examples.chosen[0].size // 32768 + 1
        cells = np.concatenate([cut_cells(tiles[index])[index % step :: step] for index in own])
        cells = typical(cells)
        found = measure(cells[is_lit(brightness(cells))])
        # What sets a table's rows apart is no noise.
        return found.with_noise(np.zeros(cells.shape[2])) if sources[number] in examples.tables else found

    return dict(zip(sources, in_chunks(one, len(sources), 1), strict=True))


def _is_noisy(statistics: Statistics) -> bool:
    """Whether there is noise to remove, and a picture under it: denoising random spectra would erase them."""
    shares = statistics.variance / np.maximum(np.diagonal(statistics.moments), 1e-30)
    return bool(_NOISY_ABOVE < np.median(shares) < 0.5)


class _Found(NamedTuple):
    source: int
    bands: slice
    statistics: Statistics


@dataclass(frozen=True)
class Noise:
    found: list[_Found]
    """What is to be taken out of the many-band side."""
    deviations: tuple[Floats, Floats]
    """Each side's standard deviation by band, over all of its tiles."""

    @property
    def sources(self) -> set[int]:
        return {found.source for found in self.found}


def find_noise(examples: Examples, known: float | None) -> Noise:
    """`known` is the many-band side's standard deviation, if the user gave it."""

    def side(tiles: Floats, known: float | None) -> tuple[list[_Found], Floats]:
        variance, noisy = np.zeros(tiles.shape[3]), []
        width = ceil_div(len(variance), ceil_div(len(variance), _MOST_BANDS))
        for bands in (slice(first, first + width) for first in range(0, len(variance), width)):
            for source, statistics in survey(tiles[..., bands], examples).items():
                if source not in examples.tables and (_is_noisy(statistics) if known is None else known):
                    found = (
                        statistics.with_noise((known,) * len(statistics.variance)) if known else statistics
                    )
                    variance[bands] += found.noise**2 * np.mean(examples.source == source)
                    noisy.append(_Found(source, bands, found))
        return noisy, np.sqrt(variance).astype(np.float32)

    (high, high_deviation), (_, low_deviation) = side(examples.high, known), side(examples.low, None)
    # Real pairs stay as they are. Inputs will be as noisy as their few-band side, the other side's noise
    # averages out in a fit, and at coarse pixels much of what passes for noise is the ground itself.
    return Noise([] if examples.response is None else high, (high_deviation, low_deviation))


def denoised(examples: Examples, noise: Noise) -> Examples:
    if not noise.found or examples.response is None:
        return examples
    high = examples.high.copy()
    for source, bands, statistics in noise.found:
        _denoise(high[..., bands], np.flatnonzero(examples.source == source).tolist(), statistics)
    return replace(examples, high=high, low=high @ examples.response)


def _denoise(tiles: Floats, own: list[int], statistics: Statistics) -> None:
    """Keep the principal components that rise above the noise, and denoise those in place as `auto` does."""
    deviation = np.sqrt(np.maximum(statistics.variance, statistics.least_variance))
    energies, axes = np.linalg.eigh(statistics.moments / np.outer(deviation, deviation))
    kept = int(np.clip((energies > 1.2).sum(), min(len(axes), COMPONENTS // 2), 2 * COMPONENTS))
    axes, deviation = axes[:, -kept:], deviation * statistics.scale
    forward, backward = (
        (axes / deviation[:, None]).astype(np.float32),
        (axes.T * deviation).astype(np.float32),
    )
    sample = cut_cells(np.stack([tiles[own[index]] @ forward for index in evenly(len(own), 8)]))
    frame = DenoiserFrame(measure(sample).with_noise(np.ones(kept)))

    def some(start: int, stop: int) -> None:
        workspace = Workspace()
        for index in own[start:stop]:
            components = tiles[index] @ forward
            tile = workspace.build(components, frame)
            seen = np.abs(components).sum(2) > 0
            tiles[index][seen] = tile.estimate(frame)[seen] @ backward

    in_chunks(some, len(own), 4)
