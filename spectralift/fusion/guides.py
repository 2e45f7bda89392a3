"""The features of the fine bands, from which whatever is measured more coarsely is predicted.

They are the bands' principal components; hinges of those, which let each kind of ground have its own slopes;
and their gradients and Laplacian, which let a band keep a slight shift or blur of its own.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from spectralift.cubes.cube import Doubles, Floats
from spectralift.cubes.windows import Window
from spectralift.fusion.components import bounded
from spectralift.fusion.geometry import empty
from spectralift.kernels.dense import padded
from spectralift.kernels.sharpening import EXTRA_FEATURES, GUIDES, predict
from spectralift.kernels.simd import LANES, read_only
from spectralift.models import Model

Matrix = tuple[tuple[float, ...], ...]
_PIXELS = 4096
_SURE_OF_NOISE = 8
"""With fewer bands, even the weakest component may be signal, and is needed in full."""
_DERIVATIVES_SHARE = 0.1
"""Of their noise. A fit takes derivatives only on clear evidence, so this need only keep them in bounds."""
_EVENING = 0.35
"""A component is divided by this power of its variance. A half would give noise the weight of the scene."""


class Guides(Model):
    bands: tuple[int, ...]
    whitening: Matrix
    """(bands + 1, components): from a pixel's bands and a constant to its components."""
    hinges: Matrix
    """(components + 1, hinges): the planes at which the hinges bend."""
    noise: tuple[float, ...]
    """About the most that each band's noise can be, as a standard deviation."""
    flat_is_fill: bool = False
    """Whether a pixel with one value in all bands is fill, as a pixel of zeros always is."""
    softening: float = 0.0
    """The share of each neighbour that a pixel's components take."""

    @classmethod
    def fit(cls, images: Sequence[Floats], bands: Sequence[int]) -> Self | None:
        """The features of some of the images' bands, or None if those show nothing."""
        step = max(1, sum(image[..., 0].size for image in images) // _PIXELS) | 1
        flat = [image.reshape(-1, image.shape[2]) for image in images]
        here, there = (np.concatenate([each[part] for each in flat]) for part in np.s_[:-2:step, 2::step])
        valid = np.isfinite(here).all(1) & np.isfinite(there).all(1) & (here != there)[:, bands].any(1)
        if valid.sum() < 8:
            return None
        here, there = (side[valid][:, bands].astype(np.float64) for side in (here, there))
        centre = np.median(here, 0)
        spread = np.quantile(np.abs(here - centre), 0.9, axis=0)
        spread = np.where(spread > 0, spread, np.abs(here - there).max(0) + 1e-30)
        steps = bounded((here - there) / spread)
        sizes, axes = np.linalg.eigh(steps.T @ steps)
        # What the other bands do not explain of a band's steps is noise, or its own signal if that is more.
        unique = 1 / (np.square(axes) @ (1 / (sizes.clip(0) + 1e-9 * sizes[-1]))) / (2 * len(steps))
        noise = np.sqrt(np.minimum(unique * spread**2, np.median(unique * spread**2)))
        axes = (axes * (sizes / sizes[-1] + 1e-3) ** -_EVENING)[:, ::-1][:, :LANES] / spread[:, None]
        components = bounded((here - centre) @ axes)
        scale = np.sqrt(np.square(components).mean()) or 1.0
        whitening = np.zeros((len(bands) + 1, max(GUIDES, axes.shape[1])))
        whitening[:, : axes.shape[1]] = np.vstack([axes, -centre @ axes]) / scale
        random, hinges = np.random.default_rng(0), np.zeros((whitening.shape[1] + 1, LANES))
        normals = random.standard_normal((axes.shape[1], LANES))
        normals /= np.linalg.norm(normals, axis=0)
        hinges[: len(normals)] = normals
        hinges[-1] = -(components[random.integers(len(components), size=LANES)] / scale * normals.T).sum(1)
        return cls(bands=bands, whitening=whitening.tolist(), hinges=hinges.tolist(), noise=noise.tolist())

    @property
    def components(self) -> int:
        return len(self.hinges) - 1

    @property
    def count(self) -> int:
        """Of all features. The last is 1 at a valid pixel."""
        return self.components + EXTRA_FEATURES

    @property
    def derivatives(self) -> range:
        """The features that are the guides' slopes down, their slopes across, and their Laplacians."""
        return range(self.count - 1 - 3 * GUIDES, self.count - 1)

    def noise_covariance(self) -> Doubles:
        """Of a pixel's features, as far as a fit should heed it."""
        whitened = np.array(self.noise)[:, None] * self.whitening[:-1]
        own, count, hinges = whitened.T @ whitened, self.components, np.array(self.hinges[:-1])
        covariance = np.zeros((self.count, self.count))
        if len(self.bands) >= _SURE_OF_NOISE:
            covariance[:count, :count] = own
            bent = range(count, count + LANES)
            covariance[bent, bent] = 0.5 * np.diag(hinges.T @ own @ hinges)
        covariance[np.ix_(self.derivatives, self.derivatives)] = np.kron(
            np.diag([0.5, 0.5, 20]) * _DERIVATIVES_SHARE, own[:GUIDES, :GUIDES]
        )
        return covariance

    def times(self, weights: Doubles, values: Floats, held: Window, window: Window) -> Floats:
        """A window's features times (features, n) weights, and zeros at no-data. `values` holds `held`."""
        out = empty(*window.shape, weights.shape[1])
        whitening = np.zeros((len(self.whitening), LANES), np.float32)
        whitening[:, : self.components] = self.whitening
        model = (
            np.array(self.bands),
            whitening,
            self.flat_is_fill,
            self.softening,
            np.array(self.hinges, np.float32),
        )
        predict(read_only(values), *window.corner(held), *model, padded(weights), out)
        return out
