"""The CAVE protocol: scenes, simulated inputs and scores."""

from collections.abc import Iterable
from pathlib import Path

import h5py
import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.sensors.simulation import with_white_noise


def scenes(folder: Path) -> dict[str, Floats]:
    """Each `.h5` scene of a folder as reflectance, by name."""
    found = {}
    for path in sorted(Path(folder).glob("*.h5")):
        with h5py.File(path) as file:
            found[path.stem] = file["cube"][:].astype(np.float32) / 4095
    if not found:
        raise SystemExit(f"There are no .h5 scenes in {folder}.")
    return found


def camera(data: Path) -> Floats:
    """The Nikon D700's response, (31, 3), with each column summing to 1."""
    table = np.loadtxt(data / "responses" / "nikon_d700.csv", delimiter=",", skiprows=1, dtype=np.float32)
    return table[:, 1:] / table[:, 1:].sum(0)


def add_noise(cube: Floats, snr: float | None, seed: int = 0) -> Floats:
    """White Gaussian noise `snr` dB below the cube's mean energy; None adds none."""
    if snr is None:
        return np.ascontiguousarray(cube)
    return with_white_noise(cube, snr, np.random.default_rng(seed))


def psnr(result: Floats, truth: Floats) -> float:
    """In dB, for a peak of 1."""
    return float(-10 * np.log10(np.square(result - truth).mean(dtype=np.float64)))


def tiled(cubes: Iterable[Floats] | dict[str, Floats], rows: int, columns: int) -> Floats:
    """One cube of any size, laid out from equally sized scenes in turn."""
    parts = list(cubes.values() if isinstance(cubes, dict) else cubes)
    height, width, bands = parts[0].shape
    out = np.empty((rows, columns, bands), parts[0].dtype)
    corners = [(top, left) for top in range(0, rows, height) for left in range(0, columns, width)]
    for number, (top, left) in enumerate(corners):
        out[top : top + height, left : left + width] = parts[number % len(parts)][
            : rows - top, : columns - left
        ]
    return out
