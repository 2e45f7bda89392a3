"""The bodies and queries of requests, and the answers that are not stored records."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, model_validator
from pydantic_core import PydanticCustomError

from spectralift.cubes.options import ExportOptions, ReadOptions
from spectralift.formats.registry import FormatName
from spectralift.methods import CoderName, LearnerName
from spectralift.models import Model
from spectralift.reconstruction.options import Options
from spectralift.sensors.sensor import Sensor

MOST_TRAINING_CUBES = 2000
_ID = "0658e0b4a1c3f27d9e41b6a05c88f1d2"
Reference = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=128)]


def _check_name(name: str) -> str:
    if re.search(r"[@\x00-\x1f\x7f]", name):
        raise PydanticCustomError(
            "name", "A name cannot contain @, which comes before a version, or a control character"
        )
    return name


Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100), AfterValidator(_check_name)
]


class CubePair(Model):
    high: Reference
    """The id of a many-band cube."""
    low: Reference
    """The id of the few-band cube of the same pixels."""


class TrainingRequest(Model):
    """Either `pairs`, or `cubes` with a `sensor`, or a `sensor` alone, for which the prior stands in."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"name": "sentinel", "cubes": [_ID], "sensor": {"name": "sentinel-2a"}},
                {"pairs": [{"high": _ID, "low": _ID[::-1]}], "method": "core-1", "params": {"atoms": 256}},
            ]
        }
    )

    pairs: tuple[CubePair, ...] | None = Field(None, min_length=1, max_length=MOST_TRAINING_CUBES)
    cubes: tuple[Reference, ...] | None = Field(None, min_length=1, max_length=MOST_TRAINING_CUBES)
    """Ids of many-band cubes, from which the sensor's view is simulated."""
    sensor: Sensor | None = None
    name: Name | None = None
    """Any text without `@`. Each training under a name adds a version."""
    method: LearnerName = "tv-admm"
    params: dict[str, Any] | None = None
    """The method's parameters. GET /v1/methods gives their schemas."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.sensor) == bool(self.pairs) or (self.pairs and self.cubes):
            raise ValueError("give either pairs, or a sensor with or without cubes")
        return self


class ReconstructionOptions(Options):
    dictionary: Reference
    """A pair's id, its name (for the newest version) or `name@version`."""
    method: CoderName = "auto"
    params: dict[str, Any] | None = None
    """The method's parameters. GET /v1/methods gives their schemas. In a form, JSON text."""
    reference: Reference | None = None
    """The id of the true many-band cube, to get metrics."""


class ReconstructionRequest(ReconstructionOptions):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"cube": _ID, "dictionary": "sentinel"},
                {"cube": _ID, "dictionary": "sentinel@2", "method": "block-tv", "params": {"block_size": 8}},
            ]
        }
    )

    cube: Reference
    """The id of the few-band cube."""


class UploadQuery(ReadOptions):
    filename: str | None = Field(None, max_length=255)
    """Kept in the record. The format is told from the content."""


class ImportQuery(Model):
    name: Name | None = None
    """Any text without `@`. Each import under a name adds a version."""
    filename: str | None = Field(None, max_length=255)
    """Gives the name if there is none: `nikon@1 (1).npz` is stored as `nikon`."""


class DownloadQuery(ExportOptions):
    format: FormatName = "npy"
    """`envi` comes as a zip of header and data."""


class ResultQuery(ExportOptions):
    format: FormatName | Literal["npz"] = "npy"
    """`envi` comes as a zip of header and data. A training's result is always an `npz`."""


class LinkQuery(DownloadQuery):
    token: str = Field(max_length=100)
    """From POST /v1/cubes/{id}/link."""


class Spectrum(Model):
    row: int
    column: int
    values: list[float | None]
    """Physical values, with scale and offset applied; null at no-data."""
    wavelengths: tuple[float, ...] | None
    band_names: tuple[str, ...] | None


class Atoms(Model):
    start: int
    high: list[list[float]]
    """Each atom's many-band spectrum."""
    low: list[list[float]]


class Link(Model):
    url: str
    """Downloads the cube with no key. Append `&format=…` and other download options."""
    expires_seconds: int


class Methods(Model):
    reconstruction: dict[str, dict[str, Any]]
    """Each method's parameters, as a JSON schema."""
    training: dict[str, dict[str, Any]]
    read: dict[str, Any]
    """The options of an upload."""
    formats: dict[str, str]
    """Each download format's file suffix."""


class Health(Model):
    status: str
