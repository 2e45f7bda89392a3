"""One model's belief about the ground, given all that was measured: a mean and a covariance for each pixel.

A pixel's covariance is a weighted sum of a few shapes that the job shares, one for each source of error.
So a few amounts a pixel give the error of every band, and of anything that is made from the bands.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spectralift.calibration.lighting import Correction
from spectralift.coders.auto.context import Window
from spectralift.coders.auto.run import Auto
from spectralift.coders.estimator import Estimator, Onto, Patch, whole_spectra
from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.rasters import Array
from spectralift.fusion.sharpening import Sharpening
from spectralift.methods import CODERS
from spectralift.models import Model
from spectralift.pairs.covariance import Covariance
from spectralift.pairs.pair import Pair
from spectralift.reconstruction.inputs import Inputs
from spectralift.reconstruction.request import Request
from spectralift.survey.survey import Survey


class Findings(Model):
    """What was measured over the whole input."""

    method: str
    request: Request
    """As it is run: `auto` may have given way to a sparse coder."""
    correction: Correction | None = None
    """What the user's calibration does to the input. All that follows is of the calibrated cube."""
    survey: Survey | None = None
    """How the input looks to the pair, if there is one."""
    sharpening: Sharpening | None = None
    """How its bands with larger pixels are brought to the finest, if it has such."""

    @property
    def sentences(self) -> list[str]:
        return [
            line
            for part in (self.correction, self.sharpening, self.survey)
            if part
            for line in part.decisions
        ]


class Estimate(NamedTuple):
    values: Floats
    """(rows, columns, n): the mean, as the caller's `Onto` makes it."""
    amounts: Floats | None = None
    """(rows, columns, shapes): the weight of each of the belief's `shapes`, in its `unit` squared."""
    codes: tuple[Array, Array] | None = None


@dataclass(frozen=True, eq=False)
class Belief(ABC):
    cube: Cube
    found: Findings

    @property
    @abstractmethod
    def used(self) -> str:
        """What the method does with this cube, in words."""

    @property
    @abstractmethod
    def basis(self) -> Floats | None:
        """A few rows that span every spectrum, if there are such."""

    @property
    @abstractmethod
    def examples(self) -> Floats:
        """Rows that are like the spectra."""

    @property
    @abstractmethod
    def shapes(self) -> list[Covariance]:
        """Each has a mean variance of 1, so a pixel's amounts add up to its mean squared error."""

    @property
    @abstractmethod
    def margin(self) -> int:
        """How many pixels away the input can still change a pixel's result."""

    @property
    def unit(self) -> float:
        """About the size of the values."""
        return 1.0

    @property
    def white(self) -> float | None:
        """The value that means a reflectance of 1, if that is known."""
        return None

    @property
    def nonnegative(self) -> bool:
        return False

    @abstractmethod
    def estimate(self, window: Window, onto: Onto, out: Floats, errors: bool, codes: bool) -> Estimate:
        """The belief on a window. Its values are written into `out`."""


@dataclass(frozen=True, eq=False)
class FromPair(Belief):
    pair: Pair
    survey: Survey

    @cached_property
    def _method(self) -> Estimator:
        request = self.found.request
        return CODERS[request.method].prepare(self.pair, request.parsed, self.survey)

    @cached_property
    def _auto(self) -> Auto:
        method = self._method
        return method if isinstance(method, Auto) else Auto(self.pair, method.params, self.survey)

    @property
    def used(self) -> str:
        if self._method is not self._auto:
            return self.found.request.method
        choice, prior = self.pair.record.clean, self.pair.record.prior
        steps = ["denoising"] * self.survey.noisy
        steps.append(f"local maps with the {prior} prior" if prior else "linear map")
        return ", ".join(steps + [f"learned correction at {choice.share:.0%}"] * bool(choice.weight))

    @property
    def basis(self) -> Floats | None:
        return self._method.basis

    @property
    def examples(self) -> Floats:
        return self.pair.high_atoms.T

    @cached_property
    def shapes(self) -> list[Covariance]:
        auto = self._auto
        passed = [shape.unit() for shape in self._sharpening_errors]
        return auto.error_shapes + passed + ([] if self._method is auto else [auto.usual_error])

    @cached_property
    def _sharpening_errors(self) -> list[Covariance]:
        """For each pixel size, what an error of variance 1 in its sharpened bands does to the spectrum."""
        shapes = []
        for group in self.found.sharpening.groups if self.found.sharpening else ():
            energies, axes = np.linalg.eigh(group.error_shape)
            factors = (axes * np.sqrt(energies.clip(0))).T @ self.pair.linear.matrix[list(group.bands)]
            shapes.append(Covariance(factors, np.zeros(factors.shape[1])))
        return shapes

    @property
    def margin(self) -> int:
        own = max(self._method.margin, self._auto.margin * bool(self.found.request.options.expected_error))
        return own + (self.found.sharpening.margin if self.found.sharpening else 0)

    @property
    def unit(self) -> float:
        return self._auto.unit

    @property
    def white(self) -> float | None:
        return self.pair.record.reflectance and self.pair.record.reflectance * self.survey.units

    @property
    def nonnegative(self) -> bool:
        plain = self.found.method == "auto" or (self.pair.mixture and not self.found.request.options.codes)
        return self.pair.record.non_negative and bool(plain)

    def estimate(self, window: Window, onto: Onto, out: Floats, errors: bool, codes: bool) -> Estimate:
        method, auto, shape = self._method, self._auto, self.cube.shape
        held = method.reach(window, shape)
        if errors:
            spans = zip(held, auto.reach(window, shape), strict=True)
            held = Window(*(range(min(a.start, b.start), max(a.stop, b.stop)) for a, b in spans))
        bands, variance = self.found.request.bands, None
        if sharpening := self.found.sharpening:
            variance = np.empty((*held.shape, len(sharpening.groups)), np.float32) if errors else None
            given = Patch(sharpening.values(self.cube, *held, bands, variance), held)
        else:
            given = Patch(self.cube.values(*held.slices(), bands), held)
        if not errors:
            return Estimate(out, None, self._fill(given, window, onto, out, codes))
        amounts, found = np.zeros((*window.shape, len(self.shapes)), np.float32), None
        if method is auto:
            auto.fill(given, window, onto, out, amounts=amounts)
        else:
            # The truth is expected around `auto`'s result, so another method adds its distance from that.
            own, best = np.empty((2, *window.shape, self.pair.record.high.bands), np.float32)
            found = self._fill(given, window, whole_spectra, own, codes)
            auto.fill(given, window, whole_spectra, best, amounts=amounts)
            best -= own
            best /= np.float32(self.unit)
            amounts[..., -1] = np.vecdot(best, best) / (own.shape[2] - len(self.pair.record.high.missing))
            out[:] = onto(own.reshape(-1, own.shape[2])).reshape(out.shape)
        if variance is not None:
            known, first = (
                self.pair.record.high.bands - len(self.pair.record.high.missing),
                len(auto.error_shapes),
            )
            gains = [shape.variances.sum() / known / self.unit**2 for shape in self._sharpening_errors]
            amounts[..., first : first + len(gains)] = variance[window.slices(held)] * np.float32(gains)
        return Estimate(out, amounts, found)

    def _fill(
        self, given: Patch, window: Window, onto: Onto, out: Floats, codes: bool
    ) -> tuple[Array, Array] | None:
        linear, response = self.pair.linear.matrix, self.pair.linear.response
        if self.found.method == self.found.request.method or self.survey.noisy or response is None:
            return self._method.fill(given, window, onto, out, codes)
        # A sparse code leaves a residual, but `auto` promises to give clean input back.
        self._method.fill(given, window, lambda rows: onto(rows - rows @ response @ linear), out)
        with np.errstate(invalid="ignore"):
            out += given[window] @ onto(linear)
        return None


def belief_of(inputs: Inputs, found: Findings) -> Belief:
    cube, pair, _ = inputs.matched(found.request)
    if found.correction:
        cube = found.correction.applied(cube, found.request.bands)
    assert pair
    assert found.survey
    return FromPair(cube, found, pair, found.survey)
