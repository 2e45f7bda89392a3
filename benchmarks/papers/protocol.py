"""The first paper's protocol: 1,000 patches of 10×10, every fourth band as the input, white noise."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import cave
from spectralift import read, reconstruct
from spectralift.cubes.cube import Floats
from spectralift.files.paths import cube_files
from spectralift.learning.dictionaries.learn import learn_pair
from spectralift.methods import LEARNERS
from spectralift.pairs.pair import Pair

SIDE = 10
SNRS = (20, 15, 10)

Coder = Callable[[Floats, Pair, float], Floats]
"""Reconstructs a few-band cube with a pair, given the noise's standard deviation."""


@dataclass(frozen=True)
class Scenes:
    training: list[Floats]
    validation: list[Floats]
    """Every fourth scene of the training folder, which `training` leaves out."""
    test: list[Floats]

    @classmethod
    def read(cls, data: Path, peak: float | None = None) -> "Scenes":
        """The scenes' physical values over `peak`, since the scores take 1 as full scale."""
        folder = data / "cave" if (data / "cave").is_dir() else data
        known, test = (
            [read(file).values() for file in cube_files(folder / part)] for part in ("train", "test")
        )
        if len(known) < 2 or len({scene.shape[2] for scene in known + test}) > 1:
            raise SystemExit("Give at least two training scenes, and the same bands in every scene.")
        bands = np.logical_and.reduce([np.isfinite(scene).any(axis=(0, 1)) for scene in known + test])
        peak = peak or max(1, *(np.nanmax(scene) for scene in known + test))
        known, test = (
            [scene.compress(bands, 2) / np.float32(peak) for scene in part] for part in (known, test)
        )
        if not all(np.isfinite(scene).all() for scene in known + test):
            raise SystemExit("A scene has no-data pixels. Cut it to a part that has none.")
        return cls([scene for index, scene in enumerate(known) if index % 4 != 1], known[1::4], test)


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data", type=Path, help="a folder of cubes in train/ and test/, or with those in cave/"
    )
    parser.add_argument(
        "--peak", type=float, help="full scale: 4095 for CAVE. By default 1, or the largest value if above 1"
    )
    return parser


def few_bands(values: Floats) -> Floats:
    return np.ascontiguousarray(values[..., ::4])


def deviation(values: Floats, snr: float | None) -> float:
    """Of the noise that `cave.add_noise` adds."""
    return (
        0.0 if snr is None else float(np.sqrt(np.square(values, dtype=np.float64).mean() / 10 ** (snr / 10)))
    )


def random_patches(scenes: Sequence[Floats], count: int = 1000) -> Floats:
    random, patches = np.random.default_rng(0), []
    for index in range(count):
        scene = scenes[index % len(scenes)]
        top, left = random.integers(np.subtract(scene.shape[:2], SIDE - 1))
        patches.append(scene[top : top + SIDE, left : left + SIDE])
    return np.stack(patches)


def mosaic(scene: Floats, tiles: int, side: int = 2 * SIDE) -> Floats:
    """`tiles` × `tiles` squares from evenly over the scene, side by side. No block straddles two of them."""
    rows, columns = (
        (np.linspace(0, length - side, 2 * tiles + 1, dtype=int)[1::2, None] + np.arange(side)).ravel()
        for length in scene.shape[:2]
    )
    return scene[np.ix_(rows, columns)]


def noisy_sides(patches: Floats, snr: float | None) -> tuple[Floats, Floats]:
    """Both sides of the patches, each with noise of its own."""
    return cave.add_noise(patches, snr, seed=1), cave.add_noise(few_bands(patches), snr, seed=2)


def learn(patches: Floats, snr: float | None, method: str = "tv-admm", **params: Any) -> Pair:
    noise = [
        np.full(side.shape[3], deviation(side, snr), np.float32) for side in (patches, few_bands(patches))
    ]
    parsed = LEARNERS.parse(method, params)
    return Pair.from_atoms(*learn_pair(*noisy_sides(patches, snr), method, parsed, (noise[0], noise[1]))[:2])


def product(method: str, **params: Any) -> Coder:
    return lambda cube, pair, noise: reconstruct(cube, pair, method, noise=noise, **params)


def mean_psnr(coder: Coder, pair: Pair, scenes: Sequence[Floats], snr: float | None) -> float:
    """The coder is told the noise."""
    scores = []
    for scene in scenes:
        seen = few_bands(scene)
        scores.append(cave.psnr(coder(cave.add_noise(seen, snr), pair, deviation(seen, snr)), scene))
    return float(np.mean(scores))
