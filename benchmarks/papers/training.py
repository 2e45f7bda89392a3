"""Algorithm 1 at the paper's size against `spams.trainDL`: time, memory, and the PSNR of `block-tv`."""

import time
import tracemalloc
from collections.abc import Callable

import numpy as np
import spams
from matplotlib.figure import Figure

from benchmarks.papers.protocol import SNRS, Scenes, arguments, few_bands, mean_psnr, product, random_patches
from benchmarks.papers.report import plot_psnr, publish, table
from spectralift.cubes.cube import Floats
from spectralift.kernels.threads import thread_count
from spectralift.learning.dictionaries.learn import learn_pair
from spectralift.methods.learners import TvAdmmParams
from spectralift.pairs.pair import Pair

Atoms = tuple[Floats, Floats]


def spams_atoms(patches: Floats) -> Atoms:
    stacked = np.concatenate([patches, few_bands(patches)], axis=3)
    signals = np.asfortranarray(stacked.reshape(-1, stacked.shape[3]).T)
    atoms = spams.trainDL(signals, K=1024, lambda1=0.05, iter=400, numThreads=thread_count(), verbose=False)
    if not (np.isfinite(atoms).all() and atoms.any()):
        raise SystemExit("SPAMS returned no atoms. Run the benchmark again.")
    return atoms[: patches.shape[3]], atoms[patches.shape[3] :]


def our_atoms(patches: Floats, shrinkage: float | None = None) -> Atoms:
    low = few_bands(patches)
    clean = np.zeros(patches.shape[3], np.float32), np.zeros(low.shape[3], np.float32)
    return learn_pair(patches, low, "tv-admm", TvAdmmParams(shrinkage=shrinkage), clean)[:2]


LEARNERS: dict[str, Callable[[Floats], Atoms]] = {
    "spams.trainDL": spams_atoms,
    "Algorithm 1": our_atoms,
    "Algorithm 1, no shrinkage": lambda patches: our_atoms(patches, 0),
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="each time is the best of this many runs")
    options = parser.parse_args()
    scenes = Scenes.read(options.data, options.peak)
    patches = random_patches(scenes.training + scenes.validation)
    our_atoms(patches[:2])  # compiles the kernels
    seconds, curves = {}, {}
    for name, learner in LEARNERS.items():
        times = []
        for _ in range(options.repeats):
            start = time.perf_counter()
            atoms = learner(patches)
            times.append(time.perf_counter() - start)
        seconds[name], pair = min(times), Pair.from_atoms(*atoms)
        curves[name] = [mean_psnr(product("block-tv"), pair, scenes.test, snr) for snr in (None, *SNRS)]
    tracemalloc.start()
    our_atoms(patches)
    peak = tracemalloc.get_traced_memory()[1]

    figure = Figure(layout="constrained")
    plot_psnr(figure.subplots(), "block-tv", SNRS, {name: curve[1:] for name, curve in curves.items()})
    header = ["Learner", "Seconds", "Speed-up", "Clean", *(f"{snr} dB" for snr in SNRS)]
    rows = [
        [name, *(f"{value:.2f}" for value in (taken, seconds["spams.trainDL"] / taken, *curves[name]))]
        for name, taken in seconds.items()
    ]
    footer = f"{thread_count()} threads. Algorithm 1 allocates {peak / 1e6:.0f} MB at its peak."
    publish("training", f"{table(header, rows)}\n\n{footer}", figure)


if __name__ == "__main__":
    main()
