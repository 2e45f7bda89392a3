"""Make the denoiser's examples: tiles in light and shadow, under many kinds of noise."""

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.survey.noise import Statistics


def shaded(low: Floats, random: np.random.Generator) -> Floats:
    """A tile that is at times in shadow, where noise counts for more."""
    return low * np.float32(10 ** -random.random()) if random.random() < 0.25 else low


def with_noise(
    low: Floats, statistics: Statistics, snr_range: tuple[float, float], random: np.random.Generator
) -> tuple[Floats, Statistics]:
    """Add noise of a random level: white or in step with the bands' gains, even or not, flat or growing."""
    energy = np.diagonal(statistics.moments)
    variance = 10 ** (-random.uniform(*snr_range) / 10) * np.ones(len(energy))
    # White noise would drown the weak bands of a sensor whose gains differ widely.
    if random.random() < (0.2 if energy.max() < 25 * np.median(energy) and energy.min() > 0.1 else 0.7):
        variance *= energy
    if random.random() < 0.25:
        variance *= np.exp(random.normal(0, 1, len(energy)))
    growing = random.uniform(0.3, 0.95) if random.random() < 0.25 else 0.0
    floor, slope = variance * (1 - growing), variance * growing / np.sqrt(energy + 1e-20)
    level = np.maximum(low, 0) * (slope / statistics.scale).astype(np.float32) + floor.astype(np.float32)
    noise = np.sqrt(level) * np.float32(statistics.scale) * random.standard_normal(low.shape, np.float32)
    known = {
        "variance": variance,
        "floor": floor,
        "slope": slope,
        "detail": statistics.detail + np.diag(variance),
    }
    return low + noise, statistics.replace(**{name: value.tolist() for name, value in known.items()})
