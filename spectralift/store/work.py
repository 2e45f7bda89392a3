"""What the API hands to workers. Ids are fixed at submission, so a retry cannot publish a second result."""

from collections.abc import Mapping
from math import prod
from typing import Any

from spectralift.cubes.factored import packed_type
from spectralift.cubes.rasters import stored_bytes
from spectralift.models import Model
from spectralift.reconstruction.request import Request
from spectralift.reconstruction.sizes import likely_counts
from spectralift.sensors.sensor import Sensor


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
    filename: str | None


class ReconstructionWork(Model):
    cube: str
    dictionary: str | None
    others: dict[str, str]
    """The ids of the request's `OTHER_CUBES`."""
    request: Request
    outputs: dict[str, Output]
    """The cube that each of the request's outputs becomes."""

    @property
    def size(self) -> int:
        """The bytes that all outputs are likely to take in the store. Only the plan can tell exactly."""
        return self.stored_bytes(likely_counts(self.request))

    def stored_bytes(self, counts: Mapping[str, int]) -> int:
        """Of all outputs, if some are stored as so many coefficients a pixel."""
        return sum(
            prod(info.shape[:2]) * packed_type(counts[name]).itemsize
            if name in counts
            else stored_bytes(info)
            for name, info in self.request.outputs.items()
        )
