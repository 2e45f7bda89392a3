"""The first paper's Figure 1: coupled dictionaries learned from noisy patches, tested at the same SNR.

For each SNR and coder, every learner takes the best of four settings on the validation scenes.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from benchmarks.papers.protocol import (
    SNRS,
    Scenes,
    arguments,
    learn,
    mean_psnr,
    mosaic,
    product,
    random_patches,
)
from benchmarks.papers.report import plot_psnr, publish, table
from spectralift.cubes.cube import Floats
from spectralift.pairs.pair import Pair


def algorithm_1(
    ratio: float, patches: Floats, snr: float, sparseness: float, shrinkage: float | None = 0
) -> Pair:
    return learn(patches, snr, sparseness=sparseness, smoothness=ratio * sparseness, shrinkage=shrinkage)


def by_pursuit(method: str, patches: Floats, snr: float, sparsity: int) -> Pair:
    return learn(patches, snr, method, sparsity=sparsity, shrinkage=0, every_pixel=True)


LEARNERS: dict[str, tuple[Callable[..., Pair], str, tuple[float, ...]]] = {
    "Algorithm 1, μ = 2λ/3": (partial(algorithm_1, 2 / 3), "λ", (1.5, 3, 6, 12)),
    "Algorithm 1, μ = 0": (partial(algorithm_1, 0), "λ", (1.5, 3, 6, 12)),
    "Coupled K-SVD": (partial(by_pursuit, "ksvd"), "s", (1, 2, 3, 6)),
    "Two-stage": (partial(by_pursuit, "two-stage"), "s", (1, 2, 3, 6)),
    "Algorithm 1 with shrinkage (the default)": (partial(algorithm_1, 2 / 3, shrinkage=None), "λ", (3,)),
}
CODERS = {"omp": product("omp", tolerance=0), "block-tv": product("block-tv")}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--snr", type=float, nargs="+", default=SNRS, help="in dB")
    options = parser.parse_args()
    scenes = Scenes.read(options.data, options.peak)
    patches, validation = random_patches(scenes.training), [mosaic(scene, 8) for scene in scenes.validation]
    curves: dict[str, dict[str, list[float]]] = {coder: {name: [] for name in LEARNERS} for coder in CODERS}
    rows = {name: [name] for name in LEARNERS}
    for snr in options.snr:
        for name, (learner, knob, settings) in LEARNERS.items():
            pairs = [learner(patches, snr, setting) for setting in settings]
            for method, coder in CODERS.items():
                best = int(np.argmax([mean_psnr(coder, pair, validation, snr) for pair in pairs]))
                curves[method][name].append(mean_psnr(coder, pairs[best], scenes.test, snr))
                rows[name].append(f"{curves[method][name][-1]:.2f} ({knob} {settings[best]})")
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    for axes, method in zip(figure.subplots(1, len(CODERS)), CODERS, strict=True):
        plot_psnr(axes, f"Tested with {method}", options.snr, curves[method])
    header = ["Learner", *(f"{snr:g} dB, `{method}`" for snr in options.snr for method in CODERS)]
    publish("learners", table(header, rows.values()), figure)


if __name__ == "__main__":
    main()
