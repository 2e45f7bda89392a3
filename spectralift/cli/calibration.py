"""The options that calibrate a camera's frames by a white reference or a ColorChecker."""

from pathlib import Path

import numpy as np

import spectralift
from spectralift.calibration.options import Calibration
from spectralift.cli.backends import Input
from spectralift.cli.options import Group, Values
from spectralift.errors import InvalidInput
from spectralift.models import Model


class _CalibrationOptions(Model):
    white: str | None = None
    """A white reference under the same light: one value a band, or a picture that it fills."""
    white_reflectance: float | None = None
    """Its reflectance, if that is not 1: about 0.9 for a chart's white patch, or 0.18 for a grey card."""
    chart: str | None = None
    """A ColorChecker Classic: the row and column of its four corners, or a table of its 24 patches."""
    chart_from: Path | None = None
    """The frame in which those corners lie. By default the input, or a folder's first file."""


CALIBRATION = Group("The light", _CalibrationOptions)


def calibration_from(values: Values, first: Input, several: bool) -> Values:
    """The request's `calibration`, if there is one. It is measured once, and serves every frame."""
    if not values:
        return {}
    given = _CalibrationOptions.parse(values)
    fields: Values = {} if given.white_reflectance is None else {"reflectance": given.white_reflectance}
    if given.white:
        fields["white"] = _numbers(given.white) or _median(Input(Path(given.white), first.options))
    if given.chart:
        numbers = _numbers(given.chart)
        if numbers is None:
            fields["chart"] = spectralift.read(given.chart, layout="table").values()[:, 0]
        elif len(numbers) != 8:
            raise InvalidInput("--chart takes eight numbers: the row and column of each corner, or a file.")
        elif several or given.chart_from:
            frame = Input(given.chart_from, first.options) if given.chart_from else first
            fields["chart"] = spectralift.read_chart(frame.open(), np.reshape(numbers, (4, 2)))
        else:
            fields["corners"] = np.reshape(numbers, (4, 2))
    return {"calibration": Calibration.parse(fields).model_dump(mode="json", exclude_defaults=True)}


def _numbers(text: str) -> list[float] | None:
    """None if the text is not a list of numbers, and so names a file."""
    try:
        return [float(word) for word in text.translate(str.maketrans(",;[]()", " " * 6)).split()]
    except ValueError:
        return None


def _median(picture: Input) -> list[float]:
    cube = picture.open()
    rows, columns = (slice(None, None, extent // 256 + 1) for extent in cube.shape[:2])
    return np.nan_to_num(np.nanmedian(cube.values(rows, columns), axis=(0, 1))).tolist()
