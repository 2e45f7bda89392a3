"""Pairs that need no examples: for any sensor, and by name for the built-in ones. Free of numba."""

from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from threadpoolctl import threadpool_limits

from spectralift.cubes.cube import Floats
from spectralift.errors import InvalidInput
from spectralift.pairs.pair import Pair, Side
from spectralift.prior.config import DEFAULT_PRIOR, PriorConfig
from spectralift.prior.fitting import mixture_of, prior_gaussians
from spectralift.prior.libraries import VISIBLE, WAVELENGTHS
from spectralift.prior.spectra import as_measured, colour_spectra, land_spectra
from spectralift.sensors.curves import built_in_name
from spectralift.sensors.sensor import Response, Sensor, sensor_response

STARTER = "starter"
"""Another name for the pair of `srgb`."""
_ATOMS = 256
_MOST_ROWS = 32
_CLEAN_BELOW = 3e-3
"""The prior's maps already bear noise up to 25 dB below the signal."""


def prior_bands(sensor: Sensor) -> tuple[Side, Side, Response]:
    """The many and the few bands of a sensor's pair. The result reaches about as far as the sensor sees."""
    if not (sensor.name or sensor.centres or sensor.csv):
        raise InvalidInput(
            "With no cubes there are no bands to count. Give the sensor's name, centres or response table.",
            "invalid_sensor",
        )
    furthest = max(sensor_response(sensor, WAVELENGTHS, np.ones(len(WAVELENGTHS))).wavelengths or ())
    wavelengths = WAVELENGTHS[
        (VISIBLE[-1] if furthest < 680 else 1000 if furthest < 970 else 2450) >= WAVELENGTHS
    ]
    seen = sensor_response(sensor, wavelengths, np.ones(len(wavelengths)))
    return Side(bands=len(wavelengths), wavelengths=wavelengths.tolist()), Side.seen_by(seen), seen


def prior_spectra(high: Side, count: int, config: PriorConfig, random: np.random.Generator) -> Floats:
    """Reflectances on the bands that `prior_bands` chose."""
    if high.bands == len(VISIBLE):
        return colour_spectra(count, config, random)
    return land_spectra(count, config, random)[:, : high.bands]


@threadpool_limits.wrap(limits=1, user_api="blas")
def prior_pair(sensor: Sensor, seed: int = 0, config: PriorConfig = DEFAULT_PRIOR) -> Pair:
    """A sensor's pair from the prior alone. Its atoms are some of the prior's spectra."""
    high, low, seen = prior_bands(sensor)
    random, land = np.random.default_rng(seed), high.bands > len(VISIBLE)
    spectra = prior_spectra(high, config.spectra, config, random)
    atoms = random.choice(spectra, _ATOMS).T
    config = config if land else config.for_colour()
    spectra = as_measured(spectra, WAVELENGTHS[: high.bands], config, random)
    gaussians = prior_gaussians(
        spectra, seen.matrix, config.gain_error, config.offset_error, config.components
    )
    mixture = mixture_of([gaussians], seen.matrix, min(low.bands + config.extra_rows, _MOST_ROWS))
    bare = Pair.from_atoms(atoms, seen.matrix.T @ atoms)
    return replace(bare, mixture=mixture, linear=mixture.linear_map(seen.matrix)).with_record(
        high=high,
        low=low,
        method="prior",
        sensor=seen.label,
        clean_below=_CLEAN_BELOW,
        prior="land" if land else "colour",
        reflectance=1.0,
        non_negative=True,
        decisions=(
            "The pair has seen no examples. It gives the likeliest spectrum among those of "
            f"{'land, water and snow' if land else 'paints, dyes, skin and land'}, "
            "and cannot show a feature of a material that the sensor does not measure.",
        ),
    )


def sensor_of(name: str) -> str | None:
    """The built-in sensor that a dictionary's name stands for, if any."""
    with suppress(InvalidInput):
        return built_in_name("srgb" if name == STARTER else name)
    return None


def built_in_pair(name: str) -> Pair:
    """A built-in sensor's pair. It is built on first use, and then kept in the user's cache."""
    sensor = sensor_of(name) or built_in_name(name)
    # A pair is built again when the code that builds it has changed.
    code = sha256(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))))
    path = (
        user_cache_path("spectralift")
        / "pairs"
        / f"{sensor}-{version('spectralift')}-{code.hexdigest()[:12]}.npz"
    )
    with suppress(OSError, InvalidInput):
        return Pair.load(path)
    pair = prior_pair(Sensor(name=sensor))
    with suppress(OSError):  # A cache that cannot be written only costs time.
        path.parent.mkdir(parents=True, exist_ok=True)
        pair.save(path)
    return pair
