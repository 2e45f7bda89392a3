"""Run `auto` on a window, and say how it errs there."""

from functools import cached_property

import numpy as np

from spectralift.coders.auto.corrector import CorrectorFrame, Predictor
from spectralift.coders.auto.denoiser import DenoiserFrame, denoiser
from spectralift.coders.auto.mixture import LocalMaps
from spectralift.coders.basis import basis, split_rows
from spectralift.coders.estimator import Estimator, Onto, Patch
from spectralift.cubes.cube import Floats
from spectralift.cubes.windows import Window
from spectralift.kernels.dense import padded
from spectralift.pairs.covariance import Covariance
from spectralift.survey.dark import add_dark, without_dark


class Auto(Estimator):
    @property
    def basis(self) -> Floats:
        return basis(self.pair)

    @property
    def margin(self) -> int:
        return CorrectorFrame.margin * bool(self.pair.corrector) + DenoiserFrame.margin * self.survey.noisy

    @cached_property
    def unit(self) -> float:
        """About the size of the result's values."""
        high, low = (float(np.abs(atoms).max()) for atoms in (self.pair.high_atoms, self.pair.low_atoms))
        return self.survey.statistics.scale * (max(high / low, float(np.abs(self.basis).max())) or 1.0)

    @cached_property
    def usual_error(self) -> Covariance:
        """How the pair erred on held-out examples or, if it kept no record of that, on its own atoms."""
        pair = self.pair
        if held_out := pair.residuals:
            return Covariance(held_out.factors, held_out.rest).unit()
        high, low = pair.high_atoms.T.astype(np.float64), pair.low_atoms.T
        found = Covariance.of(high - low @ pair.linear.matrix)
        # Atoms that the linear map gives exactly say nothing, so no band is taken to be free of error.
        floor = 0.01 * found.variances.mean() or 1.0
        return Covariance(found.factors, found.rest + floor * high.any(0)).unit()

    @cached_property
    def error_shapes(self) -> list[Covariance]:
        """Of the local maps, the networks, the noise that is left, and clipping, where they apply."""
        pair, survey = self.pair, self.survey
        shapes = (pair.mixture.covariances_of_errors or [self.usual_error]) if pair.mixture else []
        if pair.corrector or not pair.mixture:
            shapes.append(self.usual_error)
        if survey.noisy:
            passed = survey.statistics.noise[:, None] * survey.statistics.wiener_filter
            shapes.append(Covariance.of(passed @ pair.linear.matrix).unit())
        if survey.clipping:
            shapes.append(Covariance.of(pair.linear.matrix[list(survey.clipping.ceilings)]).unit())
        return shapes

    @cached_property
    def _local_maps(self) -> LocalMaps | None:
        pair = self.pair
        return LocalMaps(pair.mixture, bool(pair.corrector), self.survey.units) if pair.mixture else None

    def fill(
        self,
        given: Patch,
        wanted: Window,
        onto: Onto,
        out: Floats,
        codes: bool = False,
        amounts: Floats | None = None,
    ) -> None:
        """`amounts` gets, first along its last axis, each pixel's variance in each of `error_shapes`.

        They are multiples of `unit` squared, which keeps them within float32.
        """
        pair, survey, matrix, held = self.pair, self.survey, onto(self.basis), given.window
        statistics, values = survey.statistics, without_dark(given.values, pair, survey.dark)
        errors = noise_left = None
        if survey.noisy:
            context = wanted.widened(CorrectorFrame.margin * bool(pair.corrector), [a.stop for a in held])
            denoised = np.empty((*context.shape, values.shape[2]), np.float32)
            noise_left = None if amounts is None else np.empty(context.shape, np.float32)
            denoiser(pair, statistics).fill(values, held, context, denoised, noise_left)
            values, held = denoised, context
        if amounts is not None and (pair.corrector or not pair.mixture):
            errors = np.empty(wanted.shape, np.float32)
        if maps := self._local_maps:
            corrected = None
            if pair.corrector:
                identity = padded(np.eye(len(matrix)))
                corrected = np.empty((*wanted.shape, identity.shape[1]), np.float32)
                Predictor(pair, statistics, split_rows(pair, identity)).fill(
                    values, held, wanted, corrected, errors
                )
            maps.fill(values[wanted.slices(held)], corrected, matrix, out, amounts, self.unit)
        else:
            outputs = split_rows(pair, matrix)
            Predictor(pair, statistics, outputs).fill(values, held, wanted, out, errors)
            add_dark(out, given[wanted], survey.dark, outputs.dark)
        if amounts is None:
            return
        term, unit = maps.kinds if maps else 0, np.float32(self.unit)
        if errors is not None:
            # Beside local maps, this term already holds the share that the correction has in a pixel.
            amounts[..., term] = np.square(errors / unit) * (amounts[..., term] if maps else 1)
            term += 1
        if noise_left is not None:
            amounts[..., term] = np.square(noise_left[wanted.slices(held)] / unit)
            term += 1
        if survey.clipping:
            survey.clipping.add_error(given[wanted], pair.linear, lost := np.zeros(wanted.shape, np.float32))
            amounts[..., term] = np.square(lost / unit)


prepare = Auto
