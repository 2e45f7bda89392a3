"""The options that calibrate a camera's frames by a white reference or a ColorChecker."""

import json
import os
from pathlib import Path

import numpy as np

import spectralift
from spectralift.calibration.flat_field import evened
from spectralift.calibration.options import Calibration
from spectralift.cli.backends import Input
from spectralift.cli.options import Group, Values
from spectralift.cubes.cube import Cube, CubeInfo, Floats
from spectralift.cubes.labels import COMMON_BANDS, common_name
from spectralift.errors import InvalidInput
from spectralift.models import Model
from spectralift.sensors.matching import BandLabels, match_bands
from spectralift.staging import staged


class _CalibrationOptions(Model):
    white: str | None = None
    """A white reference under the same light: one value a band, or a picture that it fills (a flat field)."""
    white_reflectance: float | None = None
    """Its reflectance, if that is not 1: about 0.9 for a chart's white patch, or 0.18 for a grey card."""
    chart: str | None = None
    """A ColorChecker Classic: the row and column of its four corners, or a table of its 24 patches."""
    chart_from: Path | None = None
    """The frame in which those corners lie. By default the input, or a folder's first file."""
    save_calibration: Path | None = None
    """A JSON file in which to keep what these options measure, for later frames."""
    calibration: Path | None = None
    """Such a file, in place of the other options."""


CALIBRATION = Group("The light", _CalibrationOptions)


def calibration_from(values: Values, first: Input, several: bool) -> Values:
    """The request's `calibration` and `flat_field`, if any. A chart is measured once for all frames."""
    if not values:
        return {}
    given = _CalibrationOptions.parse(values)
    fields, picture = _saved(given.calibration) if given.calibration else ({}, None)
    if given.white_reflectance is not None:
        fields["reflectance"] = given.white_reflectance
    if given.white and (white := _numbers(given.white)):
        fields["white"] = white
    elif given.white:
        picture = Path(given.white)
    flat = Input(picture, first.options) if picture else None
    if given.chart:
        numbers = _numbers(given.chart)
        if numbers is None:
            fields["chart"] = _in_order(spectralift.read(given.chart, layout="table"), first.open().info)
        elif len(numbers) != 8:
            raise InvalidInput("--chart takes eight numbers: the row and column of each corner, or a file.")
        elif several or given.chart_from or given.save_calibration:
            frame = (Input(given.chart_from, first.options) if given.chart_from else first).open()
            fields["chart"] = spectralift.read_chart(
                evened(frame, flat.open() if flat else None), np.reshape(numbers, (4, 2))
            )
        else:
            fields["corners"] = np.reshape(numbers, (4, 2))
    if not (flat or fields.keys() - {"reflectance"}):
        raise InvalidInput("There is nothing to calibrate by. Give --white, --chart or --calibration.")
    calibration = Calibration.parse(fields).model_dump(mode="json", exclude_defaults=True)
    if target := given.save_calibration:
        _save(
            calibration | ({"flat_field": os.path.relpath(picture, target.parent)} if picture else {}), target
        )
    return {"calibration": calibration} | ({"flat_field": flat} if flat else {})


def _numbers(text: str) -> list[float] | None:
    """None if the text is not a list of numbers, and so names a file."""
    try:
        return [float(word) for word in text.translate(str.maketrans(",;[]()", " " * 6)).split()]
    except ValueError:
        return None


def _in_order(table: Cube, frame: CubeInfo) -> Floats:
    """A chart's values with its columns in the frame's order, by their titles."""
    wanted, colours = BandLabels.of(frame), list(map(common_name, table.info.band_names or ()))
    if wanted.silent and colours and all(colours):
        # A picture that does not name its bands has red, green and blue in that order, and then any others.
        rest = sorted(set(colours) - {*"rgb"}, key=lambda name: COMMON_BANDS[name or ""].usual)
        wanted = BandLabels(len(colours), names=(*filter(colours.__contains__, "rgb"), *map(str, rest)))
    return table.values()[:, 0, match_bands(table.info, wanted, "The chart's table", "the input").bands]


def _save(fields: Values, target: Path) -> None:
    if target.suffix.lower() != ".json":
        raise InvalidInput("--save-calibration takes the name of a .json file.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with staged(target) as file:
        file.write_text(json.dumps(fields))


def _saved(path: Path) -> tuple[Values, Path | None]:
    """A calibration's fields, and its flat field, which is named from the file's own folder."""
    try:
        picture = (fields := json.loads(path.read_bytes())).pop("flat_field", None)
        return Calibration.parse(fields).model_dump(exclude_defaults=True), picture and path.parent / picture
    except (OSError, ValueError, AttributeError, TypeError):
        raise InvalidInput(
            f"{path} is no file that --save-calibration wrote.", "invalid_calibration"
        ) from None
