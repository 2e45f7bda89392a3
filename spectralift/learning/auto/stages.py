"""The two stages that train networks. Each gives its part, or None if the examples allow none."""

from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.learning.auto.ensemble import Ensemble, train_ensemble
from spectralift.learning.auto.training_set import Material, corrector_set, denoiser_set
from spectralift.learning.examples.folds import FOLDS
from spectralift.pairs.linear import band_gains
from spectralift.pairs.networks import Corrector, Denoiser
from spectralift.pairs.pair import Choice
from spectralift.progress import OnProgress

P = TypeVar("P", Corrector, Denoiser)


@dataclass(frozen=True)
class Trained(Generic[P]):
    part: P
    ensemble: Ensemble


def train_corrector(
    material: Material, by_regions: bool, steps: int, random: np.random.Generator, on_progress: OnProgress
) -> Trained[Corrector] | None:
    config, bands = material.config, material.examples.low.shape[3]
    few, examples = bands <= config.few_bands, corrector_set(material, random)
    size = FOLDS * (2 if few else 1)
    ensemble = examples and train_ensemble(
        examples, size, steps, config, random, "clean networks", on_progress
    )
    if not (examples and ensemble):
        return None
    if by_regions:
        # Regions of one scene flatter the networks. With many bands, an unfamiliar pixel shows as such and is
        # spared their correction. With few, nearly every pixel looks familiar, so the weight is held down.
        weight = min(ensemble.choice.weight, (bands - 1) / 8)
        choice = Choice(
            networks=size, weight=weight, mean_gain=config.region_gain, doubt=config.region_penalty
        )
        ensemble = replace(ensemble, choice=choice)
    return Trained(Corrector(ensemble.networks, examples.basis), ensemble)


def train_denoiser(
    material: Material, steps: int, random: np.random.Generator, on_progress: OnProgress
) -> Trained[Denoiser] | None:
    examples = denoiser_set(material, random)
    # A denoiser has endless fresh examples, so one network is enough.
    ensemble = examples and train_ensemble(
        examples, 1, steps, material.config, random, "noisy networks", on_progress
    )
    if not (examples and ensemble):
        return None
    return Trained(Denoiser(ensemble.networks, _before_map(examples.basis, material.metric)), ensemble)


def _before_map(spectra: Floats, linear: Floats) -> Floats:
    """The few-band spectra that a linear map takes to these."""
    gains = band_gains(linear.T)
    return (spectra @ np.linalg.pinv(linear / gains[:, None], 1e-6) / gains).astype(np.float32)
