"""A planned reconstruction, of which any window can be computed on its own, in any process."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spectralift.cubes.cube import CubeInfo, Floats, Raster
from spectralift.cubes.factored import Factored
from spectralift.cubes.rasters import Array
from spectralift.cubes.windows import Window
from spectralift.derived.derivation import Derivation, prepare
from spectralift.kernels.dense import map_to_planes
from spectralift.kernels.threads import one_blas_thread
from spectralift.reconstruction.belief import Belief
from spectralift.reconstruction.inputs import Inputs
from spectralift.reconstruction.outputs import OUTPUTS
from spectralift.reconstruction.plan import Plan, belief_of
from spectralift.reconstruction.report import StripReport


class Form(NamedTuple):
    """How an output's coefficients are expanded, as `Factored` takes it."""

    basis: Floats
    nonnegative: bool = False
    root: bool = False

    def over(self, coefficients: Raster) -> Factored:
        return Factored(coefficients, self.basis, self.nonnegative, root=self.root, to_planes=map_to_planes)


class Part(NamedTuple):
    """A window of every output, by name. One that has a `Form` holds its coefficients."""

    outputs: dict[str, Array]
    report: StripReport


@dataclass(frozen=True, eq=False)
class Job:
    inputs: Inputs
    plan: Plan

    @cached_property
    def belief(self) -> Belief:
        return belief_of(self.inputs, self.plan)

    @cached_property
    def derivation(self) -> Derivation | None:
        request = self.plan.request
        return prepare(request.options.derive, request.whole) if request.options.derive else None

    @cached_property
    def sums(self) -> Floats | None:
        """(many bands, n): what is made of each spectrum, if it is not the kept bands themselves."""
        derive = self.plan.request.options.derive
        if derive and self.derivation:
            # Colours, and the constants in an index, are defined for reflectance from 0 to 1.
            return self.derivation.matrix / np.float32(1 if derive.sensor else self.belief.white or 1)
        return np.array(self.plan.basis, np.float32).T if self.plan.basis else None

    @cached_property
    def forms(self) -> dict[str, Form]:
        found = {name: OUTPUTS[name].form_in(self) for name in self.plan.request.outputs}
        return {name: form for name, form in found.items() if form}

    @cached_property
    def missing(self) -> list[int]:
        """The kept bands that have no values."""
        request = self.plan.request
        kept = request.kept_bands or range(request.whole.shape[2])
        return np.flatnonzero(np.isin(kept, request.whole.bad_bands)).tolist()

    def onto(self, rows: Floats) -> Floats:
        """What is made of (rows, many bands)."""
        kept = self.plan.request.kept_bands
        rows = rows if kept is None else rows.take(kept, 1)
        return rows if self.sums is None else rows @ self.sums

    def info(self, name: str) -> CubeInfo:
        """What an output is, with its provenance."""
        request = self.plan.request
        return request.outputs[name].replace(provenance=self.inputs.provenance(request, self.plan.method))

    def depth(self, name: str) -> int:
        """The values that a `Part` holds for each pixel of an output."""
        return len(self.forms[name].basis) if name in self.forms else self.plan.request.outputs[name].shape[2]

    def strip(self, index: int, out: Floats | None = None) -> Part:
        return self.run(range(*self.plan.strips[index]), self.plan.request.window[1], out)

    @one_blas_thread()
    def run(self, rows: range, columns: range, out: Floats | None = None) -> Part:
        """All outputs on a window of the input. The result is written into `out`, if that is given."""
        options, window = self.plan.request.options, Window(rows, columns)
        depth = self.depth("cube") if self.sums is None else self.sums.shape[1]
        values = np.empty((*window.shape, depth), np.float32) if out is None or self.derivation else out
        estimate = self.belief.estimate(
            window, self.onto, values, bool(options.expected_error), options.codes
        )
        empty = not any(np.isfinite(row).any() for row in values)
        made = {name: OUTPUTS[name].make(self, estimate) for name in self.plan.request.outputs}
        if out is not None and made["cube"] is not out:
            out[:] = made["cube"]
        return Part(made, StripReport(empty=empty))
