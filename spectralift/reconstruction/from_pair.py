"""The belief that a pair gives about the few bands of one cube."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectralift.coders.auto.run import Auto
from spectralift.coders.estimator import Estimator, Onto, Patch, whole_spectra
from spectralift.cubes.cube import Floats
from spectralift.cubes.rasters import Array
from spectralift.cubes.windows import Window
from spectralift.methods import CODERS
from spectralift.pairs.covariance import Covariance
from spectralift.pairs.pair import Pair
from spectralift.reconstruction.belief import Belief, Estimate
from spectralift.survey.survey import Survey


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
            amounts[..., first : first + len(gains)] = variance[window.slices(held)] * np.array(
                gains, np.float32
            )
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
