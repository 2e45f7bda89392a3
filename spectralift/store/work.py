"""What the API hands to workers. Ids are fixed at submission, so a retry cannot publish a second result."""

from math import prod
from typing import Any, Literal

from spectralift.coding.request import Request
from spectralift.cubes.cube import CubeInfo
from spectralift.cubes.sensors import Sensor
from spectralift.models import Model


class TrainingWork(Model):
    id: str
    """Of the pair to be made."""
    name: str | None
    high: tuple[str, ...]
    low: tuple[str, ...]
    sensor: Sensor | None
    method: str
    params: dict[str, Any]


class Output(Model):
    id: str
    info: CubeInfo
    filename: str | None


OutputName = Literal["cube", "expected_error", "indices", "weights"]


class ReconstructionWork(Model):
    cube: str
    dictionary: str
    reference: str | None
    request: Request
    corner: tuple[int, int]
    """The input's row and column at which the outputs start."""
    bands: tuple[int, ...] | None
    """The pair's many bands to keep; null for all."""
    outputs: dict[OutputName, Output]

    @property
    def size(self) -> int:
        """The bytes of all outputs."""
        return sum(4 * prod(output.info.shape) for output in self.outputs.values())

    @property
    def window(self) -> tuple[slice, slice]:
        (top, left), (height, width, _) = self.corner, self.outputs["cube"].info.shape
        return slice(top, top + height), slice(left, left + width)
