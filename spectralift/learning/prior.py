"""The prior's part in a training: alone when there are no cubes, or beside the examples."""

from dataclasses import replace

import numpy as np

from spectralift.coders.basis import learned_rows
from spectralift.cubes.cube import Floats
from spectralift.errors import InvalidInput
from spectralift.learning.dictionaries.learn import learn_pair
from spectralift.learning.examples.examples import Findings
from spectralift.methods.learners import TrainingParams
from spectralift.pairs.dictionaries import Dictionaries
from spectralift.pairs.pair import Pair, coherence
from spectralift.prior.config import DEFAULT_PRIOR, PriorConfig
from spectralift.prior.examples import ExamplesPrior, fit_prior
from spectralift.prior.pairs import prior_bands, prior_pair
from spectralift.progress import OnProgress
from spectralift.sensors.sensor import Sensor


def train_on_prior(sensor: Sensor, method: str, params: TrainingParams, on_progress: OnProgress) -> Pair:
    """The sensor's pair from the prior, with dictionaries that `method` learns from the prior's spectra."""
    pair = prior_pair(sensor, params.seed, prior=params.prior, wavelengths=params.wavelengths)
    bands = prior_bands(sensor, params.prior, params.wavelengths)
    params = params.replace(sparsity=params.sparsity_for(bands.low.bands))
    count = min(params.patches * params.block_size**2, DEFAULT_PRIOR.spectra)
    # The spectra have no neighbours, so each is a patch of its own.
    high, low = (side[:, None, None] for side in bands.examples(count, np.random.default_rng(params.seed)))
    noise = np.zeros(high.shape[3], np.float32), np.zeros(low.shape[3], np.float32)
    *atoms, objectives = learn_pair(high, low, method, params.replace(block_size=1), noise, on_progress)
    dictionaries = Dictionaries(atoms[0], atoms[1])
    return replace(pair, dictionaries=dictionaries).with_record(
        atoms=params.atoms,
        coherence=coherence(dictionaries.low),
        method=method,
        light=bands.seen.light,
        params=params.model_dump(mode="json"),
        history={"dictionary": objectives},
    )


def choose_prior(
    examples: Floats, found: Findings, response: Floats | None, params: TrainingParams, config: PriorConfig
) -> tuple[ExamplesPrior | None, str]:
    """The prior for examples (pixels, bands that are not missing), if it applies; and what was decided."""
    prior: ExamplesPrior | str = "it needs the cubes' wavelengths and the sensor's response"
    if found.high.wavelengths and response is not None:
        wavelengths = np.delete(found.high.wavelengths, found.high.missing)
        prior = fit_prior(examples, wavelengths, response, found.white, params.prior, config, params.seed)
    if isinstance(prior, ExamplesPrior):
        return prior, (
            f"The cubes were taken for reflectance from 0 to {prior.scale:g}. "
            f"Pixels that are unlike them get their spectra from the {prior.name} prior."
        )
    if params.prior:
        raise InvalidInput(
            f"The {params.prior} prior cannot join these examples: {prior}.", "invalid_parameter", "prior"
        )
    return None, f"The land prior was left out: {prior}."


def with_prior(pair: Pair, prior: ExamplesPrior | None, examples: Floats) -> Pair:
    if prior is None:
        return pair
    mixture = prior.joined_with(examples, learned_rows(pair))
    return replace(pair, mixture=mixture).with_record(prior=prior.name, reflectance=prior.scale)
