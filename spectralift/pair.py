"""A dictionary pair, its record, and its `.npz` file."""

import json
import zipfile
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from spectralift.basics import fit_basics
from spectralift.cubes.cube import Floats
from spectralift.errors import InvalidInput, LimitExceeded
from spectralift.kernels.sizes import WIDTH, network_shape
from spectralift.models import Model

CLEAN_BELOW = 3e-4
"""Noise this weak, 35 dB below the signal, is never worth removing."""
MOST_ATOMS = 16384
MOST_BANDS = 4096
MOST_BYTES = 512 << 20
"""Of a pair's arrays, unpacked."""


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


class Choice(Model):
    """What `auto` does with input of one condition, as validation decided."""

    networks: NonNegativeInt = 0
    """How many networks correct the linear map."""
    weight: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of one network's correction that did best on data which it had not seen."""
    doubt: NonNegativeFloat = 1.5
    """A pixel's correction is divided by 1 + this × the networks' variance, in median corrections squared."""
    coder: Literal["omp", "block", "block-tv"] | None = None
    """A sparse coder that did clearly better than these, and is used in their place."""

    @property
    def share(self) -> float:
        """How much of the mean correction is applied. A mean errs less than one network, and bears more."""
        return min(1.0, 2 * self.weight) if self.networks > 1 else self.weight


class PairRecord(Model):
    format_version: Literal[1] = 1
    atoms: PositiveInt
    low: Side
    high: Side
    coherence: Coherence
    method: str = "imported"
    params: dict[str, Any] = Field(default_factory=dict)
    sensor: str | None = None
    """What the few-band side was simulated with; null for real pairs."""
    clean_below: float = CLEAN_BELOW
    """An input counts as clean while noise makes up less than this share of its energy."""
    clean: Choice = Choice()
    noisy: Choice = Choice()
    denoised_cubes: NonNegativeInt = 0
    """How many training cubes were noisy, and were denoised before `linear` and `auto` learned from them."""
    outliers: NonNegativeInt = 0
    """How many sampled pixels were left out as stray values or unflagged fill."""
    held_out: Literal["cubes", "regions"] | None = None
    history: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    """The objective after each iteration, by training stage."""
    validation: tuple[Score, ...] = ()
    """Each method's score on the cubes or regions held out of training."""

    def choice(self, noisy: bool) -> Choice:
        return self.noisy if noisy else self.clean


@dataclass(frozen=True, eq=False)
class Pair:
    high_atoms: Floats
    """(many bands, atoms), in the units of the many-band training cubes."""
    low_atoms: Floats
    """(few bands, atoms), in the units of the few-band cubes."""
    record: PairRecord
    arrays: dict[str, Floats] = field(default_factory=dict, repr=False)
    """What `linear` and `auto` learned beside the atoms."""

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
        return cls(high, low, record, fit_basics(high.T, low.T, ridge=1e-6))

    def save(self, target: str | PathLike[str] | IO[bytes]) -> None:
        """Write an `.npz` of the arrays and, as JSON text under `record`, the record."""
        if isinstance(target, str | PathLike):
            # Beside the target, so that a failed write leaves the file that was there.
            with TemporaryDirectory(prefix=".spectralift-", dir=Path(target).parent) as folder:
                with Path(folder, "pair").open("wb") as file:
                    self.save(file)
                Path(folder, "pair").replace(target)
            return
        atoms = {"high_atoms": self.high_atoms, "low_atoms": self.low_atoms}
        np.savez(target, allow_pickle=False, record=self.record.model_dump_json(), **atoms, **self.arrays)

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
        arrays = {name: _numbers(name, values) for name, values in stored.items()}
        _check_arrays(arrays, record)
        return cls(arrays.pop("high_atoms"), arrays.pop("low_atoms"), record, arrays)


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


def _check_arrays(arrays: dict[str, Floats], record: PairRecord) -> None:
    """Kernels do not check bounds, so every array must fit the record."""
    few, many = record.low.bands, record.high.bands
    shapes = {
        "high_atoms": (many, record.atoms),
        "low_atoms": (few, record.atoms),
        "linear": (few, many),
        "whitening": (few, few),
        "prototypes": (max(1, np.size(arrays.get("prototypes", ())) // few), few),
        "reach": (1,),
    }
    for condition, choice in (("clean", record.clean), ("noisy", record.noisy)):
        shapes[f"{condition}_trust"] = (2,)
        if choice.networks:
            shapes[f"{condition}_networks"] = (choice.networks, *network_shape(few, condition))
            shapes[f"{condition}_basis"] = (WIDTH - 1, few if condition == "noisy" else many)
    if "dark_gauge" in arrays:
        shapes |= {"dark_gauge": (few,), "low_dark": (few,), "high_dark": (many,)}
    if "response" in arrays:
        shapes["response"] = (many, few)
    found = {name: array.shape for name, array in arrays.items()}
    if wrong := sorted(
        name[:40] for name in shapes.keys() | found.keys() if shapes.get(name) != found.get(name)
    ):
        raise InvalidInput(
            f"These arrays are missing or do not fit the pair's record: {', '.join(wrong[:8])}.",
            "invalid_dictionary",
        )
    if not np.linalg.cond(arrays["whitening"].astype(np.float64)) < 1e30:
        raise InvalidInput("The pair's whitening matrix has no inverse.", "invalid_dictionary")


def coherence(atoms: Floats) -> Coherence:
    """The mean and largest coherence of (bands, atoms), leaving out atoms that are zero."""
    norms = np.linalg.norm(atoms.astype(np.float64), axis=0)
    unit = (atoms[:, norms > 0] / norms[norms > 0]).astype(np.float32)
    count, added, largest = unit.shape[1], 0.0, 0.0
    for start in range(0, count, 512):
        products = np.abs(np.triu(unit[:, start : start + 512].T @ unit[:, start:], 1))
        added, largest = added + float(products.sum(dtype=np.float64)), max(largest, float(products.max()))
    return Coherence(mean=added / max(1, count * (count - 1) // 2), largest=min(largest, 1.0))
