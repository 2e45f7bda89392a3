"""Make the denoiser's examples: tiles in other tints and lights, under many kinds of noise."""

import numpy as np

from spectralift.coding.noise import Statistics
from spectralift.cubes.cube import Floats
from spectralift.parts.linear import unit_shapes


def colour_spread(low: Floats) -> tuple[Floats, Floats]:
    """Weights that give a spectrum's brightness, and each spectrum's tint at unit brightness."""
    shapes, gains = unit_shapes(low)
    grey = shapes.mean(0)
    return (grey / gains).astype(np.float32), ((shapes - grey) * gains).astype(np.float32)


def varied(low: Floats, spread: tuple[Floats, Floats], most: float, random: np.random.Generator) -> Floats:
    """A tile in another tint, at times in shadow, so that its few materials are not learned by heart."""
    brightness, deviations = spread
    tint = random.uniform(0, most) * random.normal(size=4) @ random.choice(deviations, 4)
    shadow = 10 ** -random.random() if random.random() < 0.25 else 1.0
    return low @ (shadow * (np.eye(len(tint)) + np.outer(brightness, tint))).astype(np.float32)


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
