"""A dictionary pair, its record, and its `.npz` file."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import IO, Annotated, Any, Literal, Self, get_args, get_type_hints

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from spectralift.cubes.cube import Floats
from spectralift.errors import InvalidInput, LimitExceeded
from spectralift.kernels.sizes import CORRECTOR_VIEWS, weight_rows
from spectralift.models import Model
from spectralift.pairs.calibration import ErrorCalibration, fit_linear_error
from spectralift.pairs.dark import DarkLevel
from spectralift.pairs.density import Density
from spectralift.pairs.dictionaries import Dictionaries
from spectralift.pairs.familiarity import Familiarity, fit_familiarity
from spectralift.pairs.linear import LinearMap, fit_linear
from spectralift.pairs.mixture import Mixture
from spectralift.pairs.networks import Corrector
from spectralift.pairs.part import Part, require
from spectralift.pairs.residuals import Residuals
from spectralift.sensors.sensor import Response
from spectralift.staging import staged

CLEAN_BELOW = 3e-4
"""Noise this weak, 35 dB below the signal, is never worth removing."""
MOST_ATOMS = 16384
MOST_BANDS = 4096
MOST_BYTES = 512 << 20
"""Of a pair's arrays, unpacked."""
_UNUSED = ("noisy_networks", "noisy_basis", "noisy_trust")
"""Formats 1 and 2 hold a network for denoising. The filters now do as well without it."""


class DroppedBand(Model):
    index: NonNegativeInt
    """Its place among the sensor's bands, counted from 0."""
    name: str | None = None
    reason: str


class Side(Model):
    """The bands of one side of a pair, in the order of its atoms' rows."""

    bands: PositiveInt
    wavelengths: tuple[PositiveFloat, ...] | None = None
    fwhm: tuple[PositiveFloat, ...] | None = None
    band_names: tuple[str, ...] | None = None
    constant: tuple[NonNegativeInt, ...] = ()
    """Bands that had one value throughout the training data."""
    missing: tuple[NonNegativeInt, ...] = ()
    """Many-band side: bands that no training cube had. They are no-data in results."""
    dropped: tuple[DroppedBand, ...] = ()
    """Few-band side: sensor bands that the pair does not use. An input may still have them."""

    @model_validator(mode="after")
    def _fits_its_bands(self) -> Self:
        lists = (self.wavelengths, self.fwhm, self.band_names)
        if any(len(values) != self.bands for values in lists if values is not None):
            raise ValueError(f"wavelengths, fwhm and band_names need {self.bands} values each")
        dropped = {band.index for band in self.dropped}
        if max(self.missing, default=0) >= self.bands or max(dropped, default=0) >= self.bands + len(dropped):
            raise ValueError("a missing or dropped band is out of range")
        return self

    @classmethod
    def seen_by(cls, response: Response) -> Self:
        """A sensor's bands."""
        return cls(
            bands=response.matrix.shape[1],
            wavelengths=response.wavelengths,
            fwhm=response.fwhm,
            band_names=response.band_names,
            dropped=[DroppedBand(index=at, name=name, reason=why) for at, name, why in response.dropped],
        )

    def only(self, kept: Sequence[int]) -> "Side":
        """Some of the bands."""
        lists = {name: getattr(self, name) for name in ("wavelengths", "fwhm", "band_names")}
        return Side(bands=len(kept), **{name: v and [v[band] for band in kept] for name, v in lists.items()})


class Coherence(Model):
    """Of |dᵢ·dⱼ| over distinct unit atoms of the few-band side."""

    mean: float
    largest: float


class Score(Model):
    method: str
    snr: float | None
    """Of the noise added to the input, in dB; null for none."""
    psnr: float
    sam: float
    rmse: float | None = None
    """In the units of the pair's results."""
    peak: float | None = None
    """What PSNR takes as full scale."""
    pixels: int | None = None
    """How many held-out spectra were scored."""


class Choice(Model):
    """What `auto` does with input of one condition, as validation decided."""

    networks: NonNegativeInt = 0
    """How many networks correct the linear map."""
    weight: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of one network's correction that did best on data which it had not seen."""
    mean_gain: NonNegativeFloat = 2.0
    """The networks' mean errs less than one network, so it gets this many times that share, up to 1."""
    doubt: NonNegativeFloat = 1.5
    """A pixel's correction is divided by 1 + this × the networks' variance, in median corrections squared."""
    coder: Literal["omp", "block", "block-tv"] | None = None
    """A sparse coder that did clearly better than these, and is used in their place."""

    @property
    def share(self) -> float:
        """How much of the mean correction is applied."""
        return min(1.0, self.mean_gain * self.weight) if self.networks > 1 else self.weight


class PairRecord(Model):
    format_version: Literal[1, 2, 3] = 3
    atoms: PositiveInt
    low: Side
    high: Side
    coherence: Coherence
    method: str = "imported"
    params: dict[str, Any] = Field(default_factory=dict)
    sensor: str | None = None
    """What the few-band side was simulated with; null for real pairs."""
    light: str | None = None
    """The illuminant of that simulation; null for flat light."""
    clean_below: float = CLEAN_BELOW
    """An input counts as clean while noise makes up less than this share of its energy."""
    level: PositiveFloat | None = None
    """The root mean square of a bright training pixel, in the input's units and less any dark level.
    Brightness is judged against it. A pair without one judges it against each cube's brightest 1%."""
    clean: Choice = Choice()
    noisy: Choice = Choice()
    """Only its coder counts: denoised input gets the same networks as clean input."""
    denoised_cubes: NonNegativeInt = 0
    """How many training cubes were noisy, and were denoised before `linear` and `auto` learned from them."""
    outliers: NonNegativeInt = 0
    """How many sampled pixels were left out as stray values or unflagged fill."""
    held_out: Literal["cubes", "regions"] | None = None
    """Whether validation held out whole files only, or also parts of one."""
    held_out_groups: NonNegativeInt | None = None
    """How many files, regions and groups of like samples it held out in turn."""
    history: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    """The objective after each iteration, by training stage."""
    validation: tuple[Score, ...] = ()
    """Each method's score on what was held out of training. There is none with too few examples."""
    prior: Literal["land", "colour"] | None = None
    """The prior that serves pixels unlike the examples, if the pair has one."""
    reflectance: PositiveFloat | None = None
    """With a prior: the value that means a reflectance of 1."""
    non_negative: bool = False
    """Whether the training spectra had no values below zero to speak of, so that results get none."""
    decisions: tuple[str, ...] = ()
    """What training decided for the user, such as a shift, a gain or what it left out, in plain sentences."""

    def choice(self, noisy: bool) -> Choice:
        return self.noisy if noisy else self.clean


@dataclass(frozen=True, eq=False)
class Pair:
    """A record and the parts that training made. Every field but the record is a `Part`."""

    record: PairRecord
    dictionaries: Dictionaries
    linear: LinearMap
    familiarity: Familiarity
    calibration: ErrorCalibration
    corrector: Corrector | None = None
    dark: DarkLevel | None = None
    mixture: Mixture | None = None
    density: Density | None = None
    residuals: Residuals | None = None

    @property
    def high_atoms(self) -> Floats:
        """(many bands, atoms), in the units of the many-band training cubes."""
        return self.dictionaries.high

    @property
    def low_atoms(self) -> Floats:
        """(few bands, atoms), in the units of the few-band cubes."""
        return self.dictionaries.low

    @property
    def input_density(self) -> Density | None:
        """Where the input is expected to lie. A mixture has a density of its own."""
        return self.mixture.density if self.mixture else self.density

    @property
    def parts(self) -> dict[str, Part]:
        return {name: part for name in _PARTS if (part := getattr(self, name)) is not None}

    @property
    def arrays(self) -> dict[str, Floats]:
        """What the pair's file holds beside the record."""
        return {name: array for part in self.parts.values() for name, array in part.arrays().items()}

    def with_record(self, **changes: Any) -> "Pair":
        return replace(self, record=self.record.replace(**changes))

    def on_bands(self, kept: Sequence[int] | None) -> "Pair":
        """The pair for input that has only some of its few bands. Its mixture can do without the others."""
        if kept is None or self.mixture is None:
            return self
        bare, mixture = (
            Pair.from_atoms(self.high_atoms, self.low_atoms[list(kept)]),
            self.mixture.on_bands(kept),
        )
        response = None if self.linear.response is None else self.linear.response[:, list(kept)]
        record = self.record.replace(low=self.record.low.only(kept), clean=Choice(), noisy=Choice())
        # The residuals go, since they were those of all the bands. The mixture's covariances serve instead.
        return replace(bare, record=record, mixture=mixture, linear=mixture.linear_map(response))

    @classmethod
    def from_atoms(cls, high_atoms: ArrayLike, low_atoms: ArrayLike) -> "Pair":
        """A bare pair. Its linear map is the best one from its few-band to its many-band atoms."""
        high, low = _numbers("high_atoms", high_atoms), _numbers("low_atoms", low_atoms)
        if high.ndim != 2 or low.ndim != 2 or high.shape[1] != low.shape[1] or not high.size or not low.any():
            raise InvalidInput(
                "high_atoms and low_atoms are (bands, atoms), with the same number of atoms, "
                f"not all zero, but their shapes are {high.shape} and {low.shape}.",
                "invalid_dictionary",
            )
        if low.shape[1] > MOST_ATOMS or max(len(high), len(low)) > MOST_BANDS:
            raise LimitExceeded(f"A pair has at most {MOST_ATOMS} atoms and {MOST_BANDS} bands a side.")
        record = PairRecord(
            atoms=low.shape[1], low=Side(bands=len(low)), high=Side(bands=len(high)), coherence=coherence(low)
        )
        with np.errstate(over="ignore", invalid="ignore"):  # what overflows is refused below
            linear, familiarity = fit_linear(high.T, low.T, ridge=1e-6), fit_familiarity(low.T)
            calibration = fit_linear_error(high.T, low.T, linear, familiarity)
        return cls(record, Dictionaries(high, low), linear, familiarity, calibration)._checked()

    def save(self, target: str | PathLike[str] | IO[bytes]) -> None:
        """Write an `.npz` of the arrays and, as JSON text under `record`, the record."""
        if isinstance(target, str | PathLike):
            with staged(Path(target)) as draft, draft.open("wb") as file:
                self.save(file)
            return
        np.savez(target, allow_pickle=False, record=self.record.model_dump_json(), **self.arrays)

    @classmethod
    def load(cls, source: str | PathLike[str] | IO[bytes]) -> "Pair":
        """Read what `save` wrote, or a bare `.npz` of `high_atoms` and `low_atoms`."""
        stored = _unpack(source)
        if not {"high_atoms", "low_atoms"} <= stored.keys():
            raise InvalidInput(
                "A pair's file holds the arrays high_atoms and low_atoms.", "invalid_dictionary"
            )
        if "record" not in stored:
            return cls.from_atoms(stored["high_atoms"], stored["low_atoms"])
        try:
            record = PairRecord.parse(json.loads(str(stored.pop("record"))))
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"The pair's record cannot be read: {error}", "invalid_dictionary") from None
        arrays = {name: _numbers(name, values) for name, values in stored.items() if name not in _UNUSED}
        sizes = {"few": record.low.bands, "many": record.high.bands, "atoms": record.atoms}
        sizes |= {
            "correctors": record.clean.networks,
            "corrector rows": weight_rows(record.low.bands, CORRECTOR_VIEWS),
        }
        parts = {
            name: kind.load(arrays, sizes)
            for name, (kind, *optional) in _PARTS.items()
            if not optional or arrays.keys() & kind.names()
        }
        pair = cls(record, **parts)
        unknown = sorted(name[:40] for name in arrays.keys() - pair.arrays.keys())
        require(not unknown, f"these arrays belong to none of its parts: {', '.join(unknown[:8])}")
        return pair._checked()

    def _checked(self) -> Self:
        """Refuse a pair that would give non-finite results, or fail every job."""
        record = self.record
        inputs = self.low_atoms.T.astype(np.float64)
        for part in self.parts.values():
            part.check(inputs)
        missing = f"the arrays {' and '.join(Corrector.names())} are missing"
        require(self.corrector or not record.clean.networks, missing)
        require(
            bool(record.prior) == bool(record.reflectance) == bool(self.mixture)
            and not (self.mixture and self.dark),
            "its prior, its reflectance and its mixture go together, and with no dark level",
        )
        ratio = record.level / np.abs(inputs).max() if record.level else 1
        require(1e-9 < ratio < 1e9, "the level in its record does not fit low_atoms")
        require(len(set(record.high.missing)) < record.high.bands, "every band of its results is missing")
        sparsity, most = record.params.get("sparsity"), min(record.low.bands, record.atoms, 32)
        require(
            sparsity is None or (isinstance(sparsity, int) and 0 < sparsity <= most),
            f"the sparsity in its record is not a whole number from 1 to {most}",
        )
        return self


_PARTS = {name: get_args(hint) or (hint,) for name, hint in get_type_hints(Pair).items() if name != "record"}
"""Each part's class and, after it, `NoneType` if a pair may lack the part."""


def _unpack(source: str | PathLike[str] | IO[bytes]) -> dict[str, NDArray[Any]]:
    try:
        with zipfile.ZipFile(source) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
                raise LimitExceeded(f"A pair's arrays take at most {MOST_BYTES >> 20} MiB.")
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
            }
    except (LimitExceeded, FileNotFoundError):
        raise
    except Exception as error:  # a damaged zip or array header raises any of a dozen types
        raise InvalidInput(
            "The file is not a pair's .npz, or it is damaged.", "invalid_dictionary"
        ) from error


def _numbers(name: str, values: ArrayLike) -> Floats:
    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or not (np.abs(array) <= np.finfo(np.float32).max).all():
        raise InvalidInput(f"{name[:40]} must hold finite real numbers.", "invalid_dictionary")
    return np.ascontiguousarray(array, np.float32)


def coherence(atoms: Floats) -> Coherence:
    """The mean and largest coherence of (bands, atoms), leaving out atoms that are zero."""
    norms = np.linalg.norm(atoms.astype(np.float64), axis=0)
    unit = (atoms[:, norms > 0] / norms[norms > 0]).astype(np.float32)
    count, added, largest = unit.shape[1], 0.0, 0.0
    for start in range(0, count, 512):
        products = np.abs(np.triu(unit[:, start : start + 512].T @ unit[:, start:], 1))
        added, largest = added + float(products.sum(dtype=np.float64)), max(largest, float(products.max()))
    return Coherence(mean=added / max(1, count * (count - 1) // 2), largest=min(largest, 1.0))
