"""The records of cubes, pairs and jobs, as the API gives them. Light enough for a client to import."""

import re
import secrets
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from pydantic import ConfigDict, Field, PositiveInt, create_model

from spectralift.cubes.cube import CubeInfo
from spectralift.models import Model
from spectralift.pairs.pair import PairRecord
from spectralift.progress import Progress
from spectralift.reconstruction.outputs import OUTPUTS
from spectralift.reconstruction.report import Report

FORMAT_VERSION = 3
"""What new records say. All earlier versions open too."""
CONTROL_CHARACTERS = r"\x00-\x1f\x7f-\x9f"
T = TypeVar("T")


def id_prefix(moment: float) -> str:
    """What ids made at a Unix time start with, so that they sort by age."""
    return f"{max(0, int(moment * 1e6)):014x}"


def new_id() -> str:
    return id_prefix(time.time()) + secrets.token_hex(9)


def is_id(text: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{32}", text))


def now() -> datetime:
    return datetime.now(UTC)


class Record(Model):
    # A later release may add fields without a new format version.
    model_config = ConfigDict(extra="ignore")

    id: str
    owner: str
    format_version: PositiveInt = FORMAT_VERSION


Origin = Literal["uploaded", "made"]


def origin_of(fields: dict[str, Any]) -> Origin:
    """For a record that does not say."""
    return "made" if fields.get("job") else "uploaded"


class Asset(Record):
    """Something in the object store."""

    created: datetime = Field(default_factory=now)
    job: str | None = None
    """The job that made it; null for an upload."""
    origin: Origin = Field(default_factory=origin_of)
    """`made` if the service computed it: a result, a trained pair, a simulation or an example."""
    stored_bytes: int | None = None
    """What it takes in the store; null if release 0.1 stored it."""


class CubeRecord(CubeInfo, Asset):
    filename: str | None = None
    masked: bool = False
    """Whether an alpha band or a cloud mask marks further pixels as no-data."""

    @property
    def title(self) -> str | None:
        return self.filename


class DictionaryRecord(PairRecord, Asset):
    format_version: PositiveInt = FORMAT_VERSION  # type: ignore[assignment]
    name: str | None = None
    version: int | None = None
    """Counts the pairs of one name from 1. A number is never used twice."""
    cubes: tuple[str, ...] = ()
    """The cubes that it was trained on."""
    names: dict[str, str] = Field(default_factory=dict)
    """The file names of those cubes, by id."""

    @property
    def title(self) -> str | None:
        return self.name and f"{self.name}@{self.version}"


def name_from_file(filename: str) -> str | None:
    """A pair's name from its file's, without the version and the number that a browser gives a copy."""
    stem = re.sub(r"(?i)(@\d+)?( ?\(\d+\))?(\.npz)?$", "", re.split(r"[/\\]", filename)[-1], count=1)
    return re.sub(f"[@{CONTROL_CHARACTERS}]+", "-", stem)[:100].strip() or None


class TrainingResult(Model):
    dictionary: str


if TYPE_CHECKING:
    _OutputIds = Report
else:
    _OutputIds = create_model(
        "OutputIds",
        __base__=Report,
        **{
            name: (str | None, Field(None, description=f"A cube's id, with `{row.option}`. {row.summary}"))
            for name, row in OUTPUTS.items()
            if row.option
        },
    )


class ReconstructionResult(_OutputIds):
    model_config = ConfigDict(extra="ignore")

    cube: str


class Failure(Model):
    code: str
    detail: str
    field: str | None = None
    """The request field that would mend it, if one would."""
    choices: tuple[str, ...] = ()
    """The values that this field could take, where they are known."""


class Timings(Model):
    submitted: datetime = Field(default_factory=now)
    started: datetime | None = None
    finished: datetime | None = None
    queued_seconds: float | None = None
    running_seconds: float | None = None


Kind = Literal["training", "reconstruction"]
State = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobRecord(Record):
    kind: Kind
    state: State = "queued"
    request: dict[str, Any]
    """What was asked, with a dictionary's name replaced by its id."""
    names: dict[str, str] = Field(default_factory=dict)
    """The names of its cubes and its pair, by id. A training's pair is the one that it makes."""
    progress: Progress = Progress(stage="queued", done=0, total=1)
    result: TrainingResult | ReconstructionResult | None = None
    error: Failure | None = None
    timings: Timings = Field(default_factory=Timings)

    @property
    def title(self) -> str:
        """Such as `scene.tif, nikon@2`."""
        names = list(self.names.values())
        return ", ".join(names if len(names) <= 3 else [names[0], f"{len(names) - 2} more", names[-1]])

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")


class Use(Model):
    used: int
    limit: int | None
    """Null if there is none."""


class Identity(Model):
    owner: str
    """To keep this owner's data under a new key, set the key as `owner:key`."""
    jobs: Use | None = None
    """Jobs that are waiting or running; null while the queue server or the store is down."""
    bytes: Use | None = None
    """Stored cubes and pairs, and the results of those jobs; null at the same times."""


class Page(Model, Generic[T]):
    items: list[T]
    """Newest first."""
    next: str | None = None
    """The `cursor` for the next page; null on the last."""
    damaged: list[str] = Field(default_factory=list)
    """The ids of records on this page that cannot be read. They can still be deleted."""
