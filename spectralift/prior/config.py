"""Every setting of the prior. `python -m benchmarks.land --validate` shows what each earns."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class PriorConfig:
    # The spectra.
    spectra: int = 24_000
    """How many are drawn."""
    cover: tuple[float, ...] = (0.6, 0.15, 0.15, 0.12, 0.01)
    """The Dirichlet weights of green plants, soil, built surfaces, dry plants and char in a pixel."""
    brightness: tuple[float, float] = (0.35, 1.1)
    """From a pixel in shade to one on a sunlit slope."""
    modelled: tuple[float, float, float] = (0.12, 0.02, 0.02)
    """The shares of pixels with water, with snow and with cloud."""
    recollision: float = 0.7
    """The largest chance that light which leaves one leaf hits another, beyond what the library has."""
    browning: float = 0.15
    """The mean optical depth of brown pigments and bark, at the red edge."""
    shift: float = 3.0
    """The standard deviation in nm by which features move, such as the red edge."""

    # Materials that the libraries lack.
    unseen: float = 0.1
    """Their share of the spectra."""
    unseen_components: int = 4
    departure: float = 0.3
    """The standard deviation of their logarithm from a library spectrum's."""
    feature_width: float = 0.7
    """The length scale of that departure, as a share of the wavelength."""

    # How measured spectra depart from the libraries: standard deviations.
    tilt: float = 0.03
    """Of a gain that changes over hundreds of nm."""
    ripple: tuple[float, float] = (0.01, 0.025)
    """Of a gain that changes over `ripple_width` nm: in the visible, and in the infrared."""
    ripple_width: float = 50.0
    vapour: float = 0.06
    """Of what atmospheric correction leaves in the water vapour band at 940 nm."""
    haze: float = 0.005
    """Of the path reflectance that it leaves at 450 nm."""

    # The sensor's calibration: standard deviations for each band.
    gain_error: float = 0.022
    offset_error: float = 0.003
    """In reflectance."""

    # The mixture.
    components: int = 20
    example_components: int = 8
    example_share: float = 0.15
    """The share of the prior's spectra that are the user's examples, varied in the same ways."""
    example_odds: float = 100.0
    """How much likelier a pixel is to be like the examples than like the prior, before it is seen."""
    pooling: float = 50.0
    """A local map of the examples leans towards their common one as if that had so many more pixels."""
    local_maps_from: int = 10
    """From so many bands on, the local maps do as well as networks, and no corrector is trained."""
    extra_rows: int = 12
    """The rows that the basis has beyond one for each of the sensor's bands."""

    def for_colour(self) -> "PriorConfig":
        """A colour camera looks through no atmosphere, at pigments that its small library lacks."""
        return replace(
            self,
            vapour=0,
            haze=0,
            ripple=(0.12, 0.12),
            ripple_width=30,
            shift=0,
            gain_error=0.01,
            offset_error=0.0005,
            components=28,
            feature_width=0.2,
        )


DEFAULT_PRIOR = PriorConfig()
