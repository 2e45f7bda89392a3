"""What a reconstruction says about itself. Free of numba."""

from typing import Literal

from spectralift.analysis.metrics import Metrics
from spectralift.calibration.options import CalibrationReport
from spectralift.fusion.coarse import FusionReport
from spectralift.models import Model


class StripReport(Model):
    empty: bool = False
    """Whether all of the strip is no-data."""


class DerivedReport(Model):
    name: str
    error: float | None
    """Its expected error in a usual pixel; null if no pixel has a value."""
    spread: float | None
    """Half the width of the range in which the middle two thirds of the pixels lie."""
    verdict: Literal["measured", "constrained", "unseen"] | None
    """From the error beside the spread; null if there are too few pixels to have one."""
    summary: str


class Report(Model):
    summary: str | None = None
    """The expected error in plain words."""
    expected_rmse: float | None = None
    """The root mean square error to expect, in the result's units."""
    method: str
    used: str
    """What the method did with this cube."""
    noise: tuple[float, ...]
    """The noise's standard deviation in each of the pair's few bands, in the input's physical units."""
    snr: float | None
    """The input's signal-to-noise ratio in dB; null if no noise was found."""
    unfamiliar: float
    """The share of the cube, from 0 to 1, that is unlike the training data."""
    input_wavelengths: tuple[float | None, ...] = ()
    """For each band of the input, the centre in nm of the pair's band that it stood for; null if unused."""
    derived: tuple[DerivedReport, ...] = ()
    """How far each derived value can be trusted."""
    metrics: Metrics | None = None
    """Against the reference, if one was given."""
    calibration: CalibrationReport | None = None
    """How well a chart fitted, if one was given."""
    fusion: FusionReport | None = None
    """The shift, the blur and the gains between the image and a coarse cube, if one was given."""
    decisions: tuple[str, ...] = ()
    """All that was decided for the user, such as a mask, a gain or a subset of bands, as sentences."""
