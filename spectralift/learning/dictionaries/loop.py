"""The loop that every dictionary learner runs in: code, update the atoms, replace the dead ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats
from spectralift.kernels.threads import one_blas_thread
from spectralift.methods.learners import TrainingParams
from spectralift.progress import OnProgress, Progress

DAMPING = 1e-4
"""δ, relative to the mean code energy. It keeps an unused atom's equation regular."""
_RIDGE = 1e-7
_PATIENCE = 3
_FULL_ROUNDS = 2
_BLOCK = 128
_TINY = np.finfo(np.float32).tiny


@dataclass(frozen=True)
class Round:
    """What one round of coding and updating found."""

    objective: float
    """The cost of the codes per signal, before the update and without any coherence penalty."""
    energies: Floats
    """(atoms,), the sum of each atom's squared weights."""
    misfits: Floats
    """(samples,), the squared error that each sample would shed if it became an atom."""


@dataclass(frozen=True)
class Learner:
    samples: Floats
    """(samples, bands): what atoms start from, and what dead ones are replaced by."""
    advance: Callable[[Floats], Round]
    """Codes the data with the unit rows of (atoms, bands), then updates them in place."""
    finish: Callable[[Floats], Floats] = np.asarray
    """Makes the final atoms from those of the last round."""
    drafts: Sequence["Learner"] = ()
    """The same on parts of the data. They take turns in all rounds but the last few."""


def unit_rows(rows: NDArray[Any]) -> NDArray[Any]:
    """Each row at unit length; zero rows stay zero."""
    return rows / np.maximum(np.sqrt(np.vecdot(rows, rows))[:, None], _TINY)


def valid_pixels(patches: Floats) -> Floats:
    """The pixels of (..., bands) that are not masked, as rows."""
    pixels = patches.reshape(-1, patches.shape[-1])
    masked = np.isnan(pixels[:, 0])
    return pixels[~masked] if masked.any() else pixels


def low_to_high(signals: Floats, low_bands: int) -> Floats:
    """The ridge map (few bands, many bands) between the two sides of stacked (signals, bands)."""
    parts = (part.astype(np.float64) for part in np.array_split(signals, len(signals) // 4096 + 1))
    products = np.asarray(sum(part[:, -low_bands:].T @ part for part in parts))
    cross, gram = np.split(products, [signals.shape[1] - low_bands], axis=1)
    ridge = _RIDGE * np.trace(gram) / low_bands or 1.0
    return np.linalg.solve(gram + ridge * np.eye(low_bands), cross).astype(np.float32)


def alternate(
    learner: Learner, params: TrainingParams, on_progress: OnProgress
) -> tuple[Floats, list[float]]:
    """The learned (atoms, bands), and the objective in each round."""
    atoms = _first_atoms(learner.samples, params.atoms, np.random.default_rng(params.seed))
    objectives: list[float] = []
    last = params.iterations
    with one_blas_thread():
        while (done := len(objectives) + 1) <= last:
            drafting = learner.drafts and done <= last - _FULL_ROUNDS
            current = learner.drafts[done % len(learner.drafts)] if drafting else learner
            found = current.advance(atoms)
            objectives.append(found.objective)
            on_progress(
                Progress(stage="dictionary", done=done, total=params.iterations, objective=found.objective)
            )
            if _has_settled(objectives, params.tolerance):
                last = done + _FULL_ROUNDS if drafting else done
            # New atoms are raw samples, and a penalty on coherence needs many rounds to spread them.
            if done < (min(last, params.iterations / 4) if params.coherence_weight else last):
                _replace_dead(atoms, found, current.samples)
        return learner.finish(atoms), objectives


def _first_atoms(samples: Floats, count: int, random: np.random.Generator) -> Floats:
    usable = np.flatnonzero(samples.any(axis=1))
    if not usable.size:
        return np.zeros((count, samples.shape[1]), np.float32)
    atoms = unit_rows(samples[random.choice(usable, min(count, usable.size), replace=False)])
    # With too few samples the rest are mixtures, which keep any linear relation between the bands.
    first, second = random.integers(len(atoms), size=(2, count - len(atoms)))
    shares = random.uniform(0.1, 0.9, (len(first), 1)).astype(np.float32)
    return np.concatenate([atoms, unit_rows(atoms[first] + shares * atoms[second])])


def _replace_dead(atoms: Floats, found: Round, samples: Floats) -> None:
    """Swap atoms for the worst-coded samples, wherever the sample's misfit is more than the atom is worth.

    An atom is worth what its signals would lose on the nearest busier atom: nothing, if unused or a copy.
    """
    order = np.argsort(-found.energies, kind="stable")
    ranked, nearest = atoms[order], np.zeros(len(atoms), np.float32)
    for start in range(0, len(atoms), _BLOCK):
        products = np.square(ranked[start : start + _BLOCK] @ ranked[: start + _BLOCK].T)
        products[:, start:] = np.tril(products[:, start:], -1)
        nearest[order[start : start + _BLOCK]] = products.max(axis=1)
    worth = found.energies * np.maximum(1 - nearest, 0)
    count = min(len(atoms), len(samples))
    cheapest = np.argsort(worth, kind="stable")[:count]
    worst = np.argpartition(found.misfits, -count)[-count:]
    worst = worst[np.argsort(-found.misfits[worst], kind="stable")]
    swapped = (worth[cheapest] < found.misfits[worst]) & samples[worst].any(axis=1)
    atoms[cheapest[swapped]] = unit_rows(samples[worst[swapped]])


def _has_settled(objectives: list[float], tolerance: float) -> bool:
    if len(objectives) <= _PATIENCE:
        return False
    recent = objectives[-_PATIENCE - 1 :]
    return max(recent) - min(recent) <= _PATIENCE * tolerance * recent[-1]
