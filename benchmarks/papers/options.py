"""What `coherence_weight` and `shrinkage` do to a pair, on scenes held out of the training folder."""

from matplotlib.figure import Figure

from benchmarks.papers.protocol import Scenes, arguments, learn, mean_psnr, product, random_patches
from benchmarks.papers.report import publish, table

WEIGHTS = (0, 0.003, 0.03)
TESTS = (("omp", None), ("block-tv", 20), ("block-tv", 10))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--methods", nargs="+", default=["tv-admm", "core-2"], help="training methods")
    options = parser.parse_args()
    scenes = Scenes.read(options.data, options.peak)
    patches = random_patches(scenes.training)
    figure, rows = Figure(layout="constrained"), []
    axes = figure.subplots()
    for method in options.methods:
        for label, shrinkage in (("0", 0), ("default", None)):
            points = []
            for weight in WEIGHTS:
                printed = {} if method == "tv-admm" else {"every_pixel": True}
                pair = learn(patches, None, method, coherence_weight=weight, shrinkage=shrinkage, **printed)
                scores = [mean_psnr(product(coder), pair, scenes.validation, snr) for coder, snr in TESTS]
                points.append((pair.record.coherence.mean, scores[1]))
                figures = (f"{value:.2f}" for value in (pair.record.coherence.mean, *scores))
                rows.append([f"`{method}`", label, str(weight), *figures])
            axes.plot(*zip(*points, strict=True), "o-", label=f"{method}, shrinkage {label}")
    axes.set(xlabel="Mean coherence of the few-band atoms", ylabel="PSNR of block-tv at 20 dB (dB)")
    axes.legend()
    tests = (f"`{coder}`, {f'{snr} dB' if snr else 'clean'}" for coder, snr in TESTS)
    publish(
        "options", table(["Method", "`shrinkage`", "`coherence_weight`", "Coherence", *tests], rows), figure
    )


if __name__ == "__main__":
    main()
