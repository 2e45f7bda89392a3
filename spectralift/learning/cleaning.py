"""Find the noise in training cubes, and take it out of them."""

import numpy as np

from spectralift.coding.cells import cut_cells, evenly, typical
from spectralift.coding.context import Frame, Workspace
from spectralift.coding.noise import Statistics, measure
from spectralift.cubes.cube import Floats
from spectralift.kernels.sizes import COMPONENTS
from spectralift.kernels.threads import in_chunks
from spectralift.learning.examples import Examples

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
        return measure(typical(cells))

    return dict(zip(sources, in_chunks(one, len(sources), 1), strict=True))


def _is_noisy(statistics: Statistics) -> bool:
    """Whether there is noise to remove, and a picture under it: denoising random spectra would erase them."""
    shares = statistics.variance / np.maximum(np.diagonal(statistics.moments), 1e-30)
    return bool(_NOISY_ABOVE < np.median(shares) < 0.5)


def denoise_noisy_cubes(examples: Examples, known: float | None) -> tuple[int, tuple[Floats, Floats]]:
    """Denoise the examples in place. Gives how many sources were noisy, and the noise that each side had.

    `known` is the many-band side's standard deviation, if the user gave it.
    """
    noisy, found = set(), []
    for tiles in (examples.high, examples.low):
        variance = np.zeros(tiles.shape[3])
        for source, statistics in survey(tiles, examples).items():
            own = np.flatnonzero(examples.source == source)
            given = tiles is examples.high and known is not None
            if given:
                statistics = statistics.with_noise(np.full(len(variance), known))
            if known if given else _is_noisy(statistics):
                variance += statistics.noise**2 * len(own) / len(tiles)
                noisy.add(source)
                if tiles is examples.high or examples.response is None:
                    _denoise(tiles, own.tolist(), statistics)
        found.append(np.sqrt(variance).astype(np.float32))
    if noisy and examples.response is not None:
        np.matmul(examples.high, examples.response, out=examples.low)
    return len(noisy), (found[0], found[1])


def _denoise(tiles: Floats, own: list[int], statistics: Statistics) -> None:
    """Keep the principal components that rise above the noise, and denoise those as `auto` does."""
    deviation = np.sqrt(np.maximum(statistics.variance, statistics.least_variance))
    energies, axes = np.linalg.eigh(statistics.moments / np.outer(deviation, deviation))
    kept = int(np.clip((energies > 1.2).sum(), min(len(axes), COMPONENTS // 2), 2 * COMPONENTS))
    axes, deviation = axes[:, -kept:], deviation * statistics.scale
    forward, backward = (
        (axes / deviation[:, None]).astype(np.float32),
        (axes.T * deviation).astype(np.float32),
    )
    sample = cut_cells(np.stack([tiles[own[index]] @ forward for index in evenly(len(own), 8)]))
    frame = Frame(measure(sample).with_noise(np.ones(kept)), True, np.eye(kept, dtype=np.float32))
    rows, columns = tiles.shape[1:3]

    def some(start: int, stop: int) -> None:
        workspace = Workspace()
        for index in own[start:stop]:
            components = tiles[index] @ forward
            tile = workspace.build(components, frame, range(rows), range(columns))
            seen = np.abs(components).sum(2) > 0
            tiles[index][seen] = tile.estimate(frame, rows, columns)[seen] @ backward

    in_chunks(some, len(own), 4)
