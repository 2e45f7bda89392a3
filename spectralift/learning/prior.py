"""The prior's part in a training: alone when there are no cubes, or beside the examples."""

from dataclasses import replace

import numpy as np

from spectralift.coders.basis import learned_rows
from spectralift.cubes.cube import Floats
from spectralift.learning.dictionaries.learn import learn_pair
from spectralift.methods.learners import TrainingParams
from spectralift.pairs.dictionaries import Dictionaries
from spectralift.pairs.pair import Pair, Side, coherence
from spectralift.prior.config import DEFAULT_PRIOR, PriorConfig
from spectralift.prior.examples import LandPrior, fit_land_prior
from spectralift.prior.pairs import prior_pair, prior_spectra
from spectralift.progress import OnProgress
from spectralift.sensors.sensor import Sensor


def train_on_prior(sensor: Sensor, method: str, params: TrainingParams, on_progress: OnProgress) -> Pair:
    """The sensor's pair from the prior, with dictionaries that `method` learns from the prior's spectra."""
    pair, random = prior_pair(sensor, params.seed), np.random.default_rng(params.seed)
    params = params.replace(sparsity=params.sparsity_for(pair.record.low.bands))
    count = min(params.patches * params.block_size**2, DEFAULT_PRIOR.spectra)
    # The spectra have no neighbours, so each is a patch of its own.
    high = prior_spectra(pair.record.high, count, DEFAULT_PRIOR, random)[:, None, None]
    assert pair.linear.response is not None
    low = high @ pair.linear.response
    noise = np.zeros(high.shape[3], np.float32), np.zeros(low.shape[3], np.float32)
    *atoms, objectives = learn_pair(high, low, method, params.replace(block_size=1), noise, on_progress)
    dictionaries = Dictionaries(atoms[0], atoms[1])
    return replace(pair, dictionaries=dictionaries).with_record(
        atoms=params.atoms,
        coherence=coherence(dictionaries.low),
        method=method,
        params=params.model_dump(mode="json"),
        history={"dictionary": objectives},
    )


def choose_prior(
    examples: Floats, side: Side, response: Floats | None, config: PriorConfig, seed: int
) -> tuple[LandPrior | None, str]:
    """The prior for examples (pixels, bands that are not missing), if it applies; and what was decided."""
    found: LandPrior | str = "it needs the cubes' wavelengths and the sensor's response"
    if side.wavelengths and response is not None:
        found = fit_land_prior(examples, np.delete(side.wavelengths, side.missing), response, config, seed)
    if isinstance(found, str):
        return None, f"The land prior was left out: {found}."
    return found, (
        f"The cubes were taken for reflectance from 0 to {found.scale:g}. "
        "Pixels that are unlike them get their spectra from the land prior."
    )


def with_prior(pair: Pair, prior: LandPrior | None, examples: Floats) -> Pair:
    if prior is None:
        return pair
    mixture = prior.joined_with(examples, learned_rows(pair))
    return replace(pair, mixture=mixture).with_record(prior="land", reflectance=prior.scale)
