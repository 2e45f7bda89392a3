"""A dictionary pair, its record, and its `.npz` file."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from spectralift.cubes.cube import Floats
from spectralift.models import Model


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


class PairRecord(Model):
    format_version: Literal[1] = 1
    atoms: PositiveInt
    low: Side
    high: Side
    coherence: Coherence
    method: str = "imported"
    params: dict[str, Any] = {}
    sensor: str | None = None
    """What the few-band side was simulated with; null for real pairs."""
    history: dict[str, tuple[float, ...]] = {}
    """The objective after each iteration, by training stage."""
    validation: tuple[Score, ...] = ()
    """Each method's score on the cubes or regions held out of training."""


@dataclass(frozen=True, eq=False)
class Pair:
    high_atoms: Floats
    """(many bands, atoms), in the units of the many-band training cubes."""
    low_atoms: Floats
    """(few bands, atoms), in the units of the few-band cubes."""
    record: PairRecord
    arrays: dict[str, Floats] = field(default_factory=dict, repr=False)
    """What `linear` and `auto` learned beside the atoms."""


def coherence(atoms: Floats) -> Coherence:
    """The mean and largest coherence of (bands, atoms), leaving out atoms that are zero."""
    norms = np.linalg.norm(atoms.astype(np.float64), axis=0)
    unit = (atoms[:, norms > 0] / norms[norms > 0]).astype(np.float32)
    count, added, largest = unit.shape[1], 0.0, 0.0
    for start in range(0, count, 512):
        products = np.abs(np.triu(unit[:, start : start + 512].T @ unit[:, start:], 1))
        added, largest = added + float(products.sum(dtype=np.float64)), max(largest, float(products.max()))
    return Coherence(mean=added / max(1, count * (count - 1) // 2), largest=min(largest, 1.0))
