"""The bodies and queries of requests, and the answers that are not stored records."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, create_model, model_validator
from pydantic_core import PydanticCustomError

from spectralift.cubes.options import Area, ExportOptions, ReadOptions
from spectralift.formats.registry import FormatName
from spectralift.methods import CoderName, LearnerName
from spectralift.models import Model
from spectralift.reconstruction.options import OTHER_CUBES, Options
from spectralift.sensors.sensor import Sensor
from spectralift.store.records import CONTROL_CHARACTERS

MOST_TRAINING_CUBES = 2000
_ID = "0658e0b4a1c3f27d9e41b6a05c88f1d2"
Reference = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=128)]


def _without(characters: str, words: str) -> AfterValidator:
    def check(name: str) -> str:
        if re.search(f"[{characters}]", name):
            raise PydanticCustomError("name", f"A name cannot contain {words}")
        return name

    return AfterValidator(check)


_PRINTABLE = _without(CONTROL_CHARACTERS, "a control character")
Filename = Annotated[str, StringConstraints(max_length=255), _PRINTABLE]
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100),
    _without("@", "@, which comes before a version"),
    _PRINTABLE,
]
Url = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=8192)]
LONGEST_WAIT = 600


class JobRequest(Model):
    webhook: Url | None = None
    """An address to call when the job ends. GET /v1/webhook-secret gives the key that signs the call."""


class CubePair(Model):
    high: Reference
    """The id of a many-band cube."""
    low: Reference
    """The id of the few-band cube of the same pixels."""


class TrainingRequest(JobRequest):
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


if TYPE_CHECKING:
    _StoredOptions = Options
else:
    _StoredOptions = create_model(
        "StoredOptions",
        __base__=Options,
        **{
            name: (
                Reference | None,
                Field(None, description=f"{Options.model_fields[name].description} An id."),
            )
            for name in OTHER_CUBES
        },
    )


class ReconstructionOptions(JobRequest, _StoredOptions):
    dictionary: Reference | None = None
    """A pair's id, its name (for the newest version) or `name@version`. Not needed beside `coarse`."""
    method: CoderName = "auto"
    params: dict[str, Any] | None = None
    """The method's parameters. GET /v1/methods gives their schemas. In a form, JSON text."""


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
    filename: Filename | None = None
    """Kept in the record. The format is told from the content."""


class CubeUploadQuery(Area, UploadQuery):
    """An upload that may be cut to an area."""


class AddressUpload(CubeUploadQuery):
    url: Url
    """An https://, http:// or s3:// address under a prefix that the operator allows."""
    header: Url | None = None
    """The address of an ENVI header, when `url` is its data."""
    mask: Url | None = None
    """The address of a cloud mask."""

    @property
    def urls(self) -> dict[str, str]:
        """By the name of the form part that each stands for."""
        given = {"file": self.url, "header": self.header, "mask": self.mask}
        return {part: url for part, url in given.items() if url}


class WaitQuery(Model):
    wait: float | None = Field(None, ge=0)
    """Seconds to hold the call until the job ends, up to 600. With `result`, 60 by default."""


class TrainingQuery(WaitQuery):
    result: Literal["npz"] | None = None
    """Answer with the pair's file, and not with the job."""


class ReconstructionQuery(WaitQuery, UploadQuery):
    result: FormatName | None = None
    """Answer with the result in this format, and not with the job."""


class ImportQuery(Model):
    name: Name | None = None
    """Any text without `@`. Each import under a name adds a version."""
    filename: Filename | None = None
    """Gives the name if there is none: `nikon@1 (1).npz` is stored as `nikon`."""


class DownloadQuery(ExportOptions):
    format: FormatName = "npy"
    """`envi` comes as a zip of header and data."""
    derive: str | None = Field(None, max_length=20_000)
    """Values to send in place of the spectra, as JSON: {"indices": ["NDWI"]} or {"sensor": "landsat-8"}."""


class ResultQuery(DownloadQuery):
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


class WebhookSecret(Model):
    secret: str
    """What a Standard Webhooks library takes to verify the calls for this owner's jobs."""


class Methods(Model):
    reconstruction: dict[str, dict[str, Any]]
    """Each method's parameters, as a JSON schema."""
    training: dict[str, dict[str, Any]]
    read: dict[str, Any]
    """The options of an upload."""
    formats: dict[str, str]
    """Each download format's file suffix."""
    indices: dict[str, str]
    """The formula of each index that `derive` takes by name."""
    spectra_suffixes: tuple[str, ...]
    """Those of the files that a folder's table of spectra is made from."""


class Health(Model):
    status: str
