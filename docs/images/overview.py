"""Draw the README's picture: `python docs/images/overview.py`. Needs matplotlib (the `benchmarks` extra)."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import spectralift
from spectralift.examples.scene import example_scene
from spectralift.examples.starter import photo_of

PIXELS = {"#c9372c": (160, 75), "#1d8a4a": (165, 268), "#b98a00": (255, 160), "#2166c4": (215, 450)}
BANDS = {450: "#7aa2ff", 530: "#7dffa0", 590: "#ffd966", 670: "#ff7a6b"}


def main() -> None:
    scene = example_scene()
    photo, truth, wavelengths = photo_of(scene), np.asarray(scene), scene.info.wavelengths
    result = spectralift.reconstruct(photo, "starter")

    plt.rcParams.update(
        {"font.size": 11, "axes.titlesize": 12, "axes.spines.top": False, "axes.spines.right": False}
    )
    _, (left, middle, right) = plt.subplots(1, 3, figsize=(13, 3.55), layout="constrained")
    left.imshow(np.asarray(photo))
    left.set(title="In: a synthetic photo, 3 bands")
    for place, (nm, tint) in enumerate(BANDS.items()):
        plane = result[..., wavelengths.index(nm), None].clip(0, 1) ** (1 / 2.2)
        inset = middle.inset_axes((0.505 * (place % 2), 0.505 * (place < 2), 0.495, 0.495))
        inset.imshow(plane * plt.cm.colors.to_rgb(tint))
        inset.text(12, 370, f"{nm} nm", color="white", bbox={"facecolor": "black", "pad": 2, "linewidth": 0})
        inset.set_axis_off()
    middle.set(title="Out: 31 bands, four of them shown", box_aspect=0.75)
    for colour, (row, column) in PIXELS.items():
        left.plot(column, row, "o", color=colour, markeredgecolor="white", markeredgewidth=2, markersize=11)
        right.plot(wavelengths, result[row, column], color=colour, linewidth=2.2)
        right.plot(wavelengths, truth[row, column], color=colour, linewidth=1.2, linestyle="--")
    right.set(
        title="Spectra at the dots (dashed: the truth)", xlabel="Wavelength (nm)", xlim=(400, 700), ylim=0
    )
    left.set_axis_off()
    middle.set_axis_off()
    plt.savefig(Path(__file__).with_suffix(".jpg"), dpi=120, pil_kwargs={"quality": 88, "subsampling": 0})


if __name__ == "__main__":
    main()
