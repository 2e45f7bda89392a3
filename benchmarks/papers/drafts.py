"""What the OMP learners gain and lose by coding a seventh of the pixels in their early rounds."""

import time

import numpy as np

from benchmarks.papers.protocol import Scenes, arguments, learn, mean_psnr, mosaic, product, random_patches
from benchmarks.papers.report import publish, table

TESTS = (("omp", None), ("block-tv", 20), ("block-tv", 10))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--methods", nargs="+", default=["ksvd", "core-2"], help="training methods")
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()
    scenes = Scenes.read(options.data, options.peak)
    patches, validation = random_patches(scenes.training), [mosaic(scene, 8) for scene in scenes.validation]
    rows = []
    for method in options.methods:
        learn(patches[:2], None, method, atoms=16)  # loads the kernels
        for every_pixel in (False, True):
            start = time.process_time()
            pairs = [
                learn(patches, None, method, seed=n, every_pixel=every_pixel) for n in range(options.seeds)
            ]
            seconds = (time.process_time() - start) / options.seeds
            scores = [
                [mean_psnr(product(coder), pair, validation, snr) for pair in pairs] for coder, snr in TESTS
            ]
            cells = (f"{np.mean(each):.2f} ± {np.std(each, ddof=1):.2f}" for each in scores)
            rows.append([method, str(every_pixel).lower(), f"{seconds:.1f}", *cells])
    tests = (f"{coder}, {f'{snr} dB' if snr else 'clean'}" for coder, snr in TESTS)
    publish("drafts", table(["Method", "every_pixel", "CPU seconds", *tests], rows))


if __name__ == "__main__":
    main()
