"""The linear map from few bands to many, fitted to spectra or to a bare pair's atoms."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from spectralift.cubes.cube import Doubles, Floats
from spectralift.pairs.part import Part, Stored, require_in_range


@dataclass(frozen=True, eq=False)
class LinearMap(Part):
    matrix: Annotated[Floats, Stored("linear", "few", "many")]
    response: Annotated[Floats | None, Stored("response", "many", "few")] = None
    """The sensor's response, if it is known: the few bands are the many bands times this."""

    def check(self, inputs: Doubles) -> None:
        require_in_range("linear", inputs, self.matrix)
        if self.response is not None:
            require_in_range("response", inputs, self.matrix, self.response, self.matrix)


def fit_linear(high: Floats, low: Floats, ridge: float, response: Floats | None = None) -> LinearMap:
    """The ridge regression of rows of `high` on rows of `low`. `ridge` is relative to each band's energy.

    With a response, the map's result gives its input back through that response.
    """
    gains = band_gains(low)
    inputs = low / gains
    gram = inputs.T @ inputs + ridge * len(low) * np.eye(len(gains))
    matrix = np.linalg.solve(gram, inputs.T @ high) / gains[:, None]
    if response is not None:
        matrix += (np.eye(len(gains)) - matrix @ response) @ np.linalg.pinv(response.astype(np.float64), 1e-6)
    return LinearMap(matrix.astype(np.float32), response)


def band_gains(spectra: Floats) -> Doubles:
    """Each band's root mean square; a band of zeros gets the largest of the others, or 1."""
    gains = np.sqrt(np.square(spectra, dtype=np.float64).mean(0))
    return np.where(gains > 0, gains, gains.max() or 1.0)


def unit_shapes(spectra: Floats) -> tuple[Doubles, Doubles]:
    """The spectra with their bands' gains evened out and brought to length 1, and those gains."""
    gains = band_gains(spectra)
    shapes = spectra / gains
    return shapes / np.maximum(np.linalg.norm(shapes, axis=1, keepdims=True), 1e-30), gains
