"""The first paper's Figure 2 and Table 1: five sparse coders on one pair, in PSNR and time.

The pair comes from Algorithm 1 on patches with the test's SNR. For each SNR, every coder takes the best of
four settings on the validation scenes. To save time, coders are scored on mosaics of the scenes.
"""

import time
from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

from benchmarks import cave
from benchmarks.papers.protocol import (
    SIDE,
    SNRS,
    Coder,
    Scenes,
    arguments,
    deviation,
    few_bands,
    learn,
    mean_psnr,
    mosaic,
    product,
    random_patches,
)
from benchmarks.papers.report import plot_psnr, publish, table
from spectralift.cubes.cube import Floats
from spectralift.pairs.pair import Pair

CODERS: dict[str, tuple[Callable[..., Coder], str, tuple[float, ...]]] = {
    "block-tv": (lambda weight: product("block-tv", smoothness=weight), "μ", (0.5, 1, 2, 4)),
    "sunsal-tv": (
        lambda weight: product("sunsal-tv", sparseness=weight / 10, smoothness=weight),
        "μ",
        (0.5, 1, 2, 4),
    ),
    "block": (lambda most: product("block", sparsity=most), "s", (1, 2, 3, 6)),
    "lasso": (lambda weight: product("lasso", sparseness=weight), "λ", (0.5, 1, 2, 4)),
    "omp": (lambda most: product("omp", sparsity=most, tolerance=0), "s", (1, 2, 3, 6)),
    "omp, s = 6": (lambda most: product("omp", sparsity=most, tolerance=0), "s", (6,)),
}


def seconds_a_megapixel(coder: Coder, pair: Pair, scenes: list[Floats], snr: float) -> float:
    seen = few_bands(cave.tiled([mosaic(scene, 5) for scene in scenes], 1000, 1000))
    cube, noise, times = cave.add_noise(seen, snr), deviation(seen, snr), []
    for _ in range(3):
        start = time.perf_counter()
        coder(cube, pair, noise)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--snr", type=float, nargs="+", default=SNRS, help="in dB; the first is timed")
    options = parser.parse_args()
    scenes = Scenes.read(options.data, options.peak)
    patches = random_patches(scenes.training)
    validation = [mosaic(scene, 8, SIDE) for scene in scenes.validation]
    test = [mosaic(scene, 10) for scene in scenes.test]
    curves: dict[str, list[float]] = {name: [] for name in CODERS}
    rows, seconds = {name: [name] for name in CODERS}, {}
    for snr in options.snr:
        pair = learn(patches, snr)
        for name, (make, knob, settings) in CODERS.items():
            best = settings[np.argmax([mean_psnr(make(value), pair, validation, snr) for value in settings])]
            curves[name].append(mean_psnr(make(best), pair, test, snr))
            rows[name].append(f"{curves[name][-1]:.2f} ({knob} {best})")
            if name not in seconds:
                seconds[name] = seconds_a_megapixel(make(best), pair, scenes.test, snr)
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    quality, speed = figure.subplots(1, 2)
    plot_psnr(quality, "Quality", options.snr, curves)
    speed.barh(list(seconds), list(seconds.values()), log=True)
    speed.set(title="Time", xlabel="Seconds for 1000×1000 pixels")
    header = ["Coder", *(f"{snr:g} dB" for snr in options.snr), "Seconds for 1000×1000"]
    publish("coders", table(header, ([*row, f"{seconds[name]:.3g}"] for name, row in rows.items())), figure)


if __name__ == "__main__":
    main()
