"""What a reconstruction says about itself. Free of numba."""

from spectralift.cubes.metrics import ErrorSums, Metrics
from spectralift.models import Model


class StripReport(Model):
    sums: ErrorSums | None = None


class Report(Model):
    method: str
    used: str
    """What the method did with this cube."""
    noise: tuple[float, ...]
    """The noise's standard deviation in each of the pair's few bands, in the input's physical units."""
    snr: float | None
    """The input's signal-to-noise ratio in dB; null if no noise was found."""
    unfamiliar: float
    """The share of the cube, from 0 to 1, that is unlike the training data."""
    metrics: Metrics | None = None
