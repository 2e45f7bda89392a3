"""The first paper's future work: adaptive blocks against fixed ones, with the default pair."""

from matplotlib.figure import Figure

from benchmarks.papers.protocol import (
    SIDE,
    SNRS,
    Scenes,
    arguments,
    learn,
    mean_psnr,
    product,
    random_patches,
)
from benchmarks.papers.report import plot_psnr, publish, table


def main() -> None:
    scenes = Scenes.read(**vars(arguments(__doc__).parse_args()))
    pair = learn(random_patches(scenes.training + scenes.validation), None)
    curves = {
        f"{method}, {size}": [
            mean_psnr(product(method, block_size=size), pair, scenes.test, snr) for snr in (None, *SNRS)
        ]
        for method in ("block", "block-tv")
        for size in (SIDE, "adaptive")
    }
    figure = Figure(layout="constrained")
    plot_psnr(figure.subplots(), "Block sizes", SNRS, {name: curve[1:] for name, curve in curves.items()})
    rows = ([name, *(f"{value:.2f}" for value in curve)] for name, curve in curves.items())
    publish("adaptive", table(["Coder, blocks", "Clean", *(f"{snr} dB" for snr in SNRS)], rows), figure)


if __name__ == "__main__":
    main()
