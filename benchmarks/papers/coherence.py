"""CORE's Table 1: incoherent dictionaries for 8×8 patches of scikit-image's photos.

Every method starts from the same atoms, and takes the best of four settings on photos kept for validation.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import skimage
from matplotlib.figure import Figure

from benchmarks.papers import incoherent
from benchmarks.papers.report import publish, table
from spectralift.cubes.cube import Floats
from spectralift.learning.dictionaries.learn import learn_dictionary
from spectralift.learning.dictionaries.loop import alternate
from spectralift.learning.dictionaries.pursuit import Update, encode, pursuit_learner
from spectralift.methods.learners import TrainingParams
from spectralift.pairs.pair import coherence
from spectralift.progress import ignore_progress

TRAINING = ("astronaut", "brick", "camera", "grass", "rocket")
VALIDATION = ("chelsea", "coins", "page")
TEST = ("coffee", "gravel", "moon", "text")
SPARSITY = 8
SETTINGS: dict[str, Any] = {"atoms": 256, "sparsity": SPARSITY, "iterations": 25, "tolerance": 0}


def photo_patches(names: tuple[str, ...], count: int) -> Floats:
    """(count, 64) from the named photos in grey, each patch less its mean."""
    random, patches = np.random.default_rng(0), []
    for name in names:
        photo = skimage.img_as_float32(getattr(skimage.data, name)())
        grey = skimage.color.rgb2gray(photo) if photo.ndim == 3 else photo
        windows = np.lib.stride_tricks.sliding_window_view(grey, (8, 8))
        patches.append(windows[*random.integers(windows.shape[:2], size=(count // len(names), 2)).T])
    signals = random.permutation(np.concatenate(patches).reshape(-1, 64))
    return signals - signals.mean(axis=1, keepdims=True)


def snr(signals: Floats, dictionary: Floats) -> float:
    """Of OMP's approximation on the unit columns of `dictionary`, in dB."""
    residual = signals - encode(signals, dictionary.T, SPARSITY) @ dictionary.T
    return float(20 * np.log10(np.linalg.norm(signals) / np.linalg.norm(residual)))


def core(method: str, signals: Floats, weight: float | None, **changes: Any) -> Floats:
    chosen = {} if weight is None else {"coherence_weight": weight}
    return learn_dictionary(signals, method, **SETTINGS, **chosen, **changes)


def rival(update: Callable[[Floats, float], Update], signals: Floats, setting: float) -> Floats:
    learner = pursuit_learner(signals, SPARSITY, update(signals, setting))
    return alternate(learner, TrainingParams(**SETTINGS), ignore_progress)[0].T


WEIGHTS = (0.003, 0.01, 0.03, 0.1)
BOUNDS = (0.3, 0.5, 0.7, 0.9)
METHODS: dict[str, tuple[Callable[[Floats, Any], Floats], str, tuple[Any, ...]]] = {
    "No penalty": (
        lambda signals, size: core("core-1", signals, 0, subset_size=size),
        "subset",
        (4, 16, 64, 256),
    ),
    "CORE-I": (partial(core, "core-1"), "η", WEIGHTS),
    "CORE-II": (partial(core, "core-2"), "η", WEIGHTS),
    "INK-SVD": (partial(rival, incoherent.ink_svd), "bound", BOUNDS),
    "IPR": (partial(rival, incoherent.ipr), "bound", BOUNDS),
    "MOCOD": (partial(rival, incoherent.mocod), "weight", WEIGHTS),
    "IDL-BFGS": (partial(rival, incoherent.idl_bfgs), "weight", WEIGHTS),
    "CORE-I, default": (partial(core, "core-1"), "η", (None,)),
    "CORE-II, default": (partial(core, "core-2"), "η", (None,)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patches", type=int, default=30_000, help="how many patches to train on")
    training = photo_patches(TRAINING, parser.parse_args().patches)
    validation, test = photo_patches(VALIDATION, 15_000), photo_patches(TEST, 20_000)
    learn_dictionary(training[:100], "ksvd", atoms=16, iterations=1)  # compiles the kernels
    figure, rows = Figure(layout="constrained"), []
    axes = figure.subplots()
    for name, (learn, knob, settings) in METHODS.items():
        trials = []
        for setting in settings:
            start = time.perf_counter()
            dictionary = learn(training, setting)
            trials.append((dictionary, setting, time.perf_counter() - start))
        points = [(coherence(dictionary).mean, snr(test, dictionary)) for dictionary, _, _ in trials]
        axes.plot(*zip(*points, strict=True), "o-" if len(points) > 1 else "*", label=name)
        dictionary, setting, seconds = max(trials, key=lambda trial: snr(validation, trial[0]))
        found = coherence(dictionary)
        figures = (
            f"{found.mean:.3f}",
            f"{found.largest:.2f}",
            f"{snr(test, dictionary):.2f}",
            f"{seconds:.1f}",
        )
        rows.append((name, "" if setting is None else f"{knob} {setting}", *figures))
    axes.set(xlabel="Mean coherence", ylabel="Test SNR (dB)", title="Every setting tried")
    axes.legend()
    header = "Method", "Setting", "Mean coherence", "Largest", "Test SNR (dB)", "Seconds"
    publish("coherence", table(header, rows), figure)


if __name__ == "__main__":
    main()
