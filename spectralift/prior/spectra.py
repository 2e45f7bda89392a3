"""Draw plausible reflectance spectra: library spectra, varied and mixed as they are in real pixels."""

import numpy as np

from spectralift.cubes.cube import Doubles, Floats
from spectralift.prior.config import PriorConfig
from spectralift.prior.libraries import COLOURS, WAVELENGTHS, colour_library, land_library
from spectralift.prior.physics import WATER, bell, cloud, log_uniform, snow, water


def land_spectra(count: int, config: PriorConfig, random: np.random.Generator) -> Floats:
    """(count, WAVELENGTHS) of the ground, as a perfect instrument would measure it."""

    def drawn(name: str) -> Floats:
        return random.choice(land_library()[name], count)

    moisture = 0.01 * random.uniform(size=(count, 1)) ** 3
    materials: list[Doubles | Floats] = [
        _canopies(drawn("vegetation"), config, random),
        drawn("bare") * np.exp(-moisture * np.sqrt(WATER)),
        *map(drawn, ("built", "npv", "burned")),
    ]
    cover = random.dirichlet(config.cover, count) * random.uniform(*config.brightness, (count, 1))
    spectra = np.einsum("nm,mnb->nb", cover, np.stack(materials))
    kinds = random.choice(4, count, p=[*config.modelled, 1 - sum(config.modelled)])
    for kind, model in enumerate((water, snow, cloud)):
        rows = np.flatnonzero(kinds == kind)
        # Most such pixels are nearly pure, and the rest lie on a shore or an edge.
        share, light = random.beta(1, 0.25, (len(rows), 1)), random.uniform(0.5, 1.1, (len(rows), 1))
        spectra[rows] += share * (light * model(len(rows), random) - spectra[rows])
    waves = _waves(300)
    shifts = random.normal(0, config.shift, (count, len(waves))) @ waves
    return (spectra + shifts * np.gradient(spectra, WAVELENGTHS, axis=1)).astype(np.float32)


def _canopies(plants: Floats, config: PriorConfig, random: np.random.Generator) -> Doubles:
    """earthlib's plants all come from one model of an even crop. Real ones differ in far more ways."""
    size = (len(plants), 1)
    plateau = plants.max(1, keepdims=True) / 0.9
    depth = -np.log(plants / plateau / 0.9) * np.exp(random.normal(0, 0.2, size))
    depth += random.normal(0, 0.004, size) * np.sqrt(WATER)
    depth += random.gamma(0.4, config.browning / 0.4, size) * np.exp(-np.maximum(WAVELENGTHS - 750, 0) / 150)
    albedo, recollision = np.minimum(0.9 * np.exp(-depth), 0.95), random.uniform(0, config.recollision, size)
    return plateau * albedo * (1 - recollision) / (1 - recollision * albedo)


def colour_spectra(count: int, config: PriorConfig, random: np.random.Generator) -> Floats:
    """(count, COLOURS) of what a camera sees: paints, dyes, skin and land, from deep shade to full light."""
    # A thinner or thicker coat of a pigment gives a power of its reflectance.
    coats = np.exp(random.normal(0, 0.3, (2, count, 1)))
    first, second = random.choice(colour_library().clip(1e-3, 1), (2, count)) ** coats
    spectra = first + random.beta(0.2, 0.2, (count, 1)) * (second - first)
    spectra[: count // 3] = land_spectra(count // 3, config, random)[:, : len(COLOURS)]
    spectra += random.exponential(0.03, (count, 1))  # gloss, which has the colour of the light
    return (spectra * log_uniform(0.08, 1.1, count, random)).astype(np.float32)


def unseen_spectra(name: str, count: int, config: PriorConfig, random: np.random.Generator) -> Floats:
    """Pure materials that no library has: a known one or a grey, times a broad and smooth random factor."""
    library = land_library()
    known = [colour_library()] if name == "colour" else [library[kind] for kind in ("bare", "built", "npv")]
    spectra = np.vstack([random.choice(kind, count // len(known) + 1) for kind in known])[:count]
    spectra = spectra.clip(1e-3) / spectra.mean(1, keepdims=True)
    # A Matérn process of order 3/2 over the logarithm of the wavelength: features widen into the infrared.
    places = np.log(WAVELENGTHS[: spectra.shape[1]]) * np.sqrt(3) / config.feature_width
    apart = np.abs(places[:, None] - places)
    root = np.linalg.cholesky((1 + apart) * np.exp(-apart) + 1e-9 * np.eye(len(places)))
    departures = config.departure * random.standard_normal(spectra.shape) @ root.T
    spectra = spectra ** random.uniform(0, 1.5, (count, 1)) * np.exp(departures)
    peaks = random.uniform(0.05, 1, (count, 1))
    return (spectra / spectra.max(1, keepdims=True) * peaks).astype(np.float32)


def as_measured(
    spectra: Floats, wavelengths: Doubles, config: PriorConfig, random: np.random.Generator
) -> Floats:
    """Reflectances at any wavelengths, with the errors that an imaging spectrometer's product has."""
    vapour = (
        bell(722, 10) / 4 + bell(820, 12) / 4 + bell(940, 20) + 1.2 * bell(1130, 22) + 1.5 * bell(2520, 70)
    )
    vapour += 2 * (bell(1380, 40) + bell(1440, 35) + bell(1850, 45) + bell(1930, 35))
    # Oxygen, carbon dioxide, and the weak signal at the blue end.
    doubtful = vapour + bell(762, 6) + bell(2010, 12) + 0.6 * bell(2060, 12) + bell(380, 30)
    gains = [
        config.tilt * _waves(400),
        np.interp(WAVELENGTHS, (600, 750), config.ripple) * _waves(config.ripple_width),
        config.vapour / np.sqrt(2) * np.vstack([vapour, doubtful * _waves(25)]),
    ]
    offsets = [config.haze * (450 / WAVELENGTHS) ** np.array([[1], [4]]), 0.4 * config.haze * _waves(150)]

    def draw(shapes: list[Doubles]) -> Floats:
        rows = (np.vstack(shapes) @ interpolation(WAVELENGTHS, wavelengths)).astype(np.float32)
        return random.standard_normal((len(spectra), len(rows)), np.float32) @ rows

    return spectra * (1 + draw(gains)) + draw(offsets)


def _waves(length: float) -> Doubles:
    """Bells whose sum with random weights has a variance of 1, and changes over about `length` nm."""
    bells = np.array([bell(centre, length / np.sqrt(2)) for centre in np.arange(400 - length, 2800, length)])
    return bells / np.linalg.norm(bells, axis=0)


def interpolation(known: Doubles, wanted: Doubles) -> Doubles:
    """(known, wanted): the matrix that interpolates spectra linearly from some wavelengths to others."""
    return np.array([np.interp(wanted, known, row) for row in np.eye(len(known))])
