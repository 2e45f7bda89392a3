"""Pairs that need no examples: for any sensor, and by name for the built-in ones. Free of numba."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from platformdirs import user_cache_path
from threadpoolctl import threadpool_limits

from spectralift.cubes.cube import Doubles, Floats
from spectralift.errors import InvalidInput
from spectralift.pairs.pair import Pair, Side
from spectralift.prior.config import DEFAULT_PRIOR, PriorConfig
from spectralift.prior.fitting import mixture_of, prior_gaussians
from spectralift.prior.libraries import COLOURS, VISIBLE, WAVELENGTHS
from spectralift.prior.spectra import as_measured, colour_spectra, interpolation, land_spectra, unseen_spectra
from spectralift.sensors.curves import built_in_name
from spectralift.sensors.sensor import Response, Sensor, carried_over, sensor_response

PriorName = Literal["land", "colour"]
STARTER = "starter"
"""Another name for the pair of `srgb`."""
_ATOMS = 256
_LAST_COLOUR = 750
"""In nm. A sensor with no band beyond this sees only visible light."""
_BEYOND = 50
"""A result may reach so many nm past the ends of its prior."""
_MOST_ROWS = 32
_CLEAN_BELOW = 3e-3
"""The prior's maps already bear noise up to 25 dB below the signal."""


class PriorBands(NamedTuple):
    high: Side
    low: Side
    name: PriorName
    seen: Response
    """The sensor's response on the prior's own bands, which may differ from the result's."""
    decisions: tuple[str, ...]

    @property
    def own(self) -> Doubles:
        return WAVELENGTHS[: len(self.seen.matrix)]

    @property
    def onto_result(self) -> Floats:
        return interpolation(self.own, np.array(self.high.wavelengths)).astype(np.float32)

    @property
    def response(self) -> Floats | None:
        """The sensor's response on the result's bands, if those hold all that it sees."""
        if self.high.wavelengths == tuple(self.own):
            return self.seen.matrix
        usable = np.ones(self.high.bands, bool)
        matrix, covered = carried_over(self.seen.matrix, tuple(self.own), self.high.wavelengths or (), usable)
        return matrix if covered.min() > 0.99 else None

    def spectra(self, count: int, config: PriorConfig, random: np.random.Generator) -> Floats:
        """Reflectances on the prior's own bands."""
        draw = colour_spectra if self.name == "colour" else land_spectra
        return draw(count, config, random)[:, : len(self.own)]

    def examples(self, count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Some of the prior's spectra, on the many and on the few bands."""
        spectra = self.spectra(count, DEFAULT_PRIOR, random)
        return spectra @ self.onto_result, spectra @ self.seen.matrix


def prior_bands(
    sensor: Sensor, prior: PriorName | None = None, wavelengths: Sequence[float] | None = None
) -> PriorBands:
    """The bands of a sensor's pair. By default the result reaches about as far as the sensor sees."""
    if not (sensor.name or sensor.centres or sensor.csv):
        raise InvalidInput(
            "With no cubes there are no bands to count. Give the sensor's name, centres or response table.",
            "invalid_sensor",
        )
    furthest = max(sensor_response(sensor, WAVELENGTHS, np.ones(len(WAVELENGTHS))).wavelengths or ())
    wanted = np.array(wavelengths or (), np.float64)
    if prior is None:
        visible = furthest <= _LAST_COLOUR and wanted.max(initial=0) <= COLOURS[-1] + _BEYOND
        prior = "colour" if visible else "land"
    known = COLOURS if prior == "colour" else WAVELENGTHS
    ends = (VISIBLE[-1] if furthest < 680 else known[-1]) if prior == "colour" else 1000
    ends = known[-1] if furthest >= 970 or wanted.max(initial=0) > ends else ends
    own = known[known <= ends]
    wanted = wanted if len(wanted) else own
    if len(outside := wanted[(wanted < known[0] - _BEYOND) | (wanted > known[-1] + _BEYOND)]):
        raise InvalidInput(
            f"The {prior} prior knows {known[0]:g} to {known[-1]:g} nm, so it cannot give {outside[0]:g} nm.",
            "invalid_parameter",
            "wavelengths",
        )
    unknown = wanted[np.abs(wanted[:, None] - known).min(1) > 10]
    decisions = [
        f"The prior knows nothing at {len(unknown)} of the wavelengths, such as {nm:g} nm. "
        "They follow the nearest that it knows."
        for nm in unknown[:1]
    ]
    seen = sensor_response(sensor, own, np.ones(len(own)))
    high = Side(bands=len(wanted), wavelengths=wanted.tolist())
    return PriorBands(high, Side.seen_by(seen), prior, seen, tuple(decisions))


@threadpool_limits.wrap(limits=1, user_api="blas")
def prior_pair(
    sensor: Sensor,
    seed: int = 0,
    config: PriorConfig = DEFAULT_PRIOR,
    prior: PriorName | None = None,
    wavelengths: Sequence[float] | None = None,
) -> Pair:
    """A sensor's pair from the prior alone. Its atoms are some of the prior's spectra."""
    bands, random = prior_bands(sensor, prior, wavelengths), np.random.default_rng(seed)
    land, onto, seen = bands.name == "land", bands.onto_result, bands.seen.matrix
    config = config if land else config.for_colour()
    spectra = bands.spectra(config.spectra, config, random)
    atoms = random.choice(spectra, _ATOMS)
    unseen = unseen_spectra(bands.name, config.spectra // 4, config, random)[:, : len(onto)]
    spectra, unseen = (as_measured(each, bands.own, config, random) for each in (spectra, unseen))
    gaussians = prior_gaussians(spectra, unseen, seen, config, onto=onto)
    response = bands.response
    mixture = mixture_of([gaussians], response, min(bands.low.bands + config.extra_rows, _MOST_ROWS))
    bare = Pair.from_atoms((atoms @ onto).T, (atoms @ seen).T)
    return replace(bare, mixture=mixture, linear=mixture.linear_map(response)).with_record(
        high=bands.high,
        low=bands.low,
        method="prior",
        sensor=bands.seen.label,
        light=bands.seen.light,
        clean_below=_CLEAN_BELOW,
        prior=bands.name,
        reflectance=1.0,
        non_negative=True,
        decisions=(
            "The pair has seen no examples. It gives the likeliest spectrum among those of "
            f"{'land, water and snow' if land else 'paints, dyes, skin and land'}, "
            "and cannot show a feature of a material that the sensor does not measure.",
            *bands.decisions,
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
