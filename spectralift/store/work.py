"""What the API hands to workers. Ids are fixed at submission, so a retry cannot publish a second result."""

from math import prod
from typing import Any

from pydantic import model_validator

from spectralift.cubes.factored import packed_type
from spectralift.cubes.rasters import stored_bytes
from spectralift.models import Model
from spectralift.reconstruction.factors import is_worth_factoring, likely_count
from spectralift.reconstruction.options import OutputName
from spectralift.reconstruction.request import Request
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
    dictionary: str
    reference: str | None
    request: Request
    outputs: dict[OutputName, Output]
    """The cube that each of the request's outputs becomes."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, work: Any) -> Any:
        """A job that was queued by release 0.1 has its window, bands and outputs beside its request."""
        if "corner" not in work:
            return work
        outputs, request = work["outputs"], work["request"]
        del request["reference_bands"]
        request |= {
            "options": {
                "expected_error": "expected_error" in outputs,
                "codes": "indices" in outputs,
                "match": "position",
            },
            "whole": request.pop("result"),
            "corner": work.pop("corner"),
            "kept_bands": work.pop("bands"),
            "outputs": {name: output.pop("info") for name, output in outputs.items()},
        }
        return work

    @property
    def size(self) -> int:
        """The bytes that all outputs are likely to take in the store. Only the plan can tell exactly."""
        request = self.request
        count = likely_count(request)
        return self.stored_bytes(count if is_worth_factoring(request, count) else None)

    def stored_bytes(self, count: int | None) -> int:
        """Of all outputs, if the result is stored as `count` coefficients a pixel, or else as spectra."""
        sizes = {name: stored_bytes(info) for name, info in self.request.outputs.items()}
        if count:
            sizes["cube"] = prod(self.request.outputs["cube"].shape[:2]) * packed_type(count).itemsize
        return sum(sizes.values())
