"""Bring a coarse cube's spectra onto the grid of a fine image of the same ground."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from spectralift.cubes.cube import Cube, CubeInfo, Doubles, Floats
from spectralift.cubes.windows import Window
from spectralift.errors import InvalidInput
from spectralift.fusion.agreement import Agreement
from spectralift.fusion.coarse import FusionReport, grids_for, shared_cells
from spectralift.fusion.components import bounded
from spectralift.fusion.fitting import fit_regression
from spectralift.fusion.gains import band_gains
from spectralift.fusion.geometry import Footprints, Geometry
from spectralift.fusion.guides import Guides, Matrix
from spectralift.fusion.patches import Patch, cells_of
from spectralift.fusion.regression import CONTEXT, Regression, Step, on_threads, shared_out, sharpen
from spectralift.fusion.samples import fullest, part_of, read, side_by_side, spread_over
from spectralift.fusion.sharpening import Sharpening, find_sharpening
from spectralift.fusion.shifts import FARTHEST, find_geometry
from spectralift.fusion.spectra import Spectra
from spectralift.fusion.turned import TurnedFootprints
from spectralift.geo.grids import SLACK
from spectralift.kernels.sharpening import FIRST, GUIDES
from spectralift.kernels.simd import read_only
from spectralift.kernels.threads import one_blas_thread
from spectralift.models import Model
from spectralift.pairs.covariance import Covariance
from spectralift.pairs.pair import Pair

_WINDOWS, _TRIES = 9, 256
_TILE, _PART_VALUES = 256, 16 << 20
_MASKED = 0.3
"""More than for a sensor's own bands, since a cell with a cloud in it is found by its disagreement."""
_CONTEXT = CONTEXT + 1
_UNSEEN = 2.0
"""Times the variance that the regression leaves on the ground that it was fitted to."""
_NOISE_TAKEN = 0.7
"""The share of the noise that is taken off the residual. The rest stands for the slopes' own error."""
_SIGNAL_LEFT_OUT = 0.2
"""The share of what the basis leaves out that is taken to be the ground's, and not noise."""


class Fusion(Model):
    bands: tuple[int, ...]
    """The fine image's bands that are used."""
    sharpening: Sharpening | None
    depth: int
    """How many bands the cube has."""
    spectra: Spectra
    geometry: Geometry
    agreement: Agreement | None
    regression: Regression
    familiar: Matrix
    """(bands + 1, n): it takes a fine pixel like those under trusted cells to a length of about 1."""
    report: FusionReport
    decisions: tuple[str, ...]

    @property
    def basis(self) -> Floats:
        """(n, the cube's bands): orthonormal rows, with NaN in the bands that the cube lacks."""
        return _on_all_bands(self.spectra.rows, self.spectra, self.depth, np.nan).astype(np.float32)

    @property
    def lacking(self) -> list[int]:
        """The cube's bands that are bad or wholly no-data."""
        return sorted(set(range(self.depth)) - set(self.spectra.known))

    @property
    def margin(self) -> int:
        """About how many pixels around a window are read for it."""
        own = (_CONTEXT + 4) * self.report.ratio + 3 * self.geometry.blur
        return round(own) + (self.sharpening.margin if self.sharpening else 0)

    @property
    def error_shapes(self) -> list[Covariance]:
        """Of the detail within cells, of ground that no trusted cell shows, and of the cube's noise.

        Each has a mean variance of 1.
        """
        return [shape.unit() for shape in self._errors()]

    def _errors(self) -> list[Covariance]:
        model, spectra = self.regression, self.spectra
        rows, none = _on_all_bands(spectra.rows, spectra, self.depth, 0), np.zeros(self.depth)
        _, _, gains, noise = model.filters()
        shapes = []
        for covariance, own in ((model.detail, noise), (model.residual, model.noise)):
            sizes, axes = np.linalg.eigh(np.array(covariance) - _NOISE_TAKEN * np.diag(own))
            shapes.append(Covariance((axes * np.sqrt(sizes.clip(0))).T @ rows, none))
        left_out = _on_all_bands([spectra.left_out], spectra, self.depth, 0)[0] * _SIGNAL_LEFT_OUT
        return [*shapes, Covariance(np.sqrt(gains * model.noise)[:, None] * rows, left_out)]

    @one_blas_thread()
    def coefficients(
        self, fine: Cube, coarse: Cube, rows: range, columns: range, amounts: Floats | None = None
    ) -> Floats:
        """A window's spectra as (rows, columns, n) multiples of `basis`, with NaN at the image's no-data.

        `amounts`, (rows, columns, 3), gets the multiples of `error_shapes` that make a pixel's covariance.
        """
        count, window = len(self.spectra.rows), Window(rows, columns)
        out, grid = (
            np.empty((len(rows), len(columns), count), np.float32),
            _footprints(fine.info, coarse.info),
        )
        grid = replace(grid, geometry=self.geometry)
        if amounts is not None:
            sizes = [shape.variances.sum() / len(self.spectra.known) for shape in self._errors()]

        def fuse(part: Patch, tile: Window) -> None:
            footprints, place = grid.over(tile, _CONTEXT), tile.slices(window)
            measured = part_of(part.measured, part.footprints.cells, footprints.cells)
            patch = part._replace(footprints=footprints, measured=measured)
            step = Step(self.regression, patch, range(count), self.agreement)
            valid, (doubt,) = sharpen([step], tile, out, window)
            pixels = part.values[tile.slices(part.held)]
            if amounts is not None:
                within, unmeasured = self.regression.variances(doubt)
                if unmeasured.any():
                    familiar = np.array(self.familiar, np.float32)
                    with np.errstate(invalid="ignore", over="ignore"):
                        strange = pixels @ familiar[:-1] + familiar[-1]
                        unmeasured *= _UNSEEN * np.vecdot(strange, strange).clip(1, 1e6)
                amounts[place] = np.stack([within, unmeasured, np.ones_like(within)], 2) * np.array(
                    sizes, np.float32
                )
            if not valid.all():
                # Fill stays zero.
                gaps = np.where(pixels[~valid].any(1, keepdims=True), np.float32(np.nan), 0)
                for values in (out, amounts) if amounts is not None else (out,):
                    values[place][~valid] = gaps

        ratio = self.report.ratio
        pixels = int(_PART_VALUES / max(len(self.bands), self.depth / ratio**2))
        # A long strip that runs across the cube's rows would have all of the cube around it.
        height = min(len(rows), int(np.sqrt(pixels / 2)))
        width = int(np.sqrt(pixels / 2)) if isinstance(grid, TurnedFootprints) else pixels // height
        side = max(_TILE, round(12 * ratio))
        for part in window.tiles(height, width):
            pieces = shared_out(part, side)
            over = [grid.over(piece, _CONTEXT) for piece in pieces]
            held, cells = (
                Window.around([part, *(each.context for each in over)]),
                Window.around([each.cells for each in over]),
            )
            values = _fine_values(fine, self.bands, self.sharpening, held)
            whole = Patch(values, held, replace(grid, cells=cells), self.spectra.coefficients(coarse, cells))
            on_threads(partial(fuse, whole), pieces)
        return out


@one_blas_thread()
def find_fusion(fine: Cube, coarse: Cube, pair: Pair | None = None) -> Fusion:
    """How to fuse the two, from a sample of the ground that they share. A pair tells the bands' responses.

    Raises `InvalidInput` if they share too little, or do not show the same ground.
    """
    grid = _footprints(fine.info, coarse.info)
    spectra = Spectra.fit(coarse, grid.cells)
    bands, windows = _shared_sample(fine, coarse, grid, spectra) if spectra else ([], [])
    if not (spectra and windows):
        raise _too_little()
    sharpening = find_sharpening(fine, bands)

    def patches(geometry: Geometry, spare: float) -> list[Patch]:
        made = []
        for measured, cells in windows:
            footprints = replace(grid, geometry=geometry, cells=cells)
            held = replace(footprints, cells=cells.widened(round(spare * max(map(len, cells))))).context
            made.append(Patch(_fine_values(fine, bands, sharpening, held), held, footprints, measured))
        return made

    sample = patches(grid.geometry, FARTHEST + 0.1)
    guides = Guides.fit([patch.values for patch in sample], range(len(bands)))
    if guides is None:
        raise _too_little()
    found = find_geometry(guides, sample)
    if found.same_ground is False:
        raise InvalidInput(
            "The fine image and the coarse cube do not show the same ground: their details do not match at "
            f"any shift of up to {int(FARTHEST * min(windows[0][0].shape[:2]))} of the cube's pixels. Check "
            "that they are of one place, the same way up, with true map positions, and not mostly cloud.",
            "different_ground",
            "coarse",
        )
    geometry = grid.geometry.replace(shift=found.shift, blur=found.blur)
    sample = [patch.moved(found.shift, found.blur) for patch in sample]
    cells, offered = cells_of(guides, sample, np.eye(guides.count)[:, [*range(GUIDES), -1]], _MASKED)
    seen, measured = cells[..., :GUIDES], cells[..., FIRST:]
    agreement = Agreement.fit(seen, measured, offered, spectra.noise) if found.same_ground else None
    regression = fit_regression(guides, sample, _MASKED, spectra.noise, agreement)
    if regression is None:
        raise _too_little()

    trust = agreement(seen, measured, offered) if agreement else offered
    means = side_by_side([patch.footprints.down(patch.values, patch.held) for patch in sample])
    kept = (trust >= 0.9 * trust.max()) & np.isfinite(means).all(2)
    of_bands = np.full((kept.sum(), fine.shape[2]), np.nan)
    of_bands[:, bands] = means[kept]
    basis = _on_all_bands(spectra.rows, spectra, coarse.shape[2], np.nan)
    report = FusionReport(
        ratio=round(grid.side, 3),
        shift=found.shift,
        blur=found.blur,
        gains=band_gains(of_bands, measured[kept].astype(np.float64), basis, fine.info, coarse.info, pair),
        disagreeing=round(float(np.mean(trust[offered > 0.9] < 0.5)) if (offered > 0.9).any() else 0, 3),
    )
    return Fusion(
        bands=bands,
        sharpening=sharpening,
        depth=coarse.shape[2],
        spectra=spectra,
        geometry=geometry,
        agreement=agreement,
        regression=regression,
        familiar=_familiar(of_bands[:, bands], sample[0].values).tolist(),
        report=report,
        decisions=(
            *(sharpening.decisions if sharpening else ()),
            *_describe(report, found.same_ground, grid),
        ),
    )


def _footprints(fine: CubeInfo, coarse: CubeInfo) -> Footprints:
    """The cube's cells on the image, where the two state them to be."""
    ours, theirs = grids_for(fine, coarse)
    cells, shape = shared_cells(ours, theirs), fine.shape[:2]
    wide, skew, left, turn, tall, top = (~ours.transform @ theirs.transform)[:6]
    if (
        ours.crs == theirs.crs
        and min(tall, wide) > 0
        and (abs(skew) + abs(turn)) * max(coarse.shape[:2]) < SLACK
    ):
        return Footprints(
            Geometry(size=np.round([tall, wide], 9), corner=np.round([top, left], 6)), shape, cells
        )
    grid = TurnedFootprints(Geometry(size=(1, 1), corner=(0, 0)), shape, cells, ours, theirs)
    size = np.linalg.norm(grid.steps, axis=0).round().clip(1)
    return replace(grid, geometry=Geometry(size=size, corner=(0, 0)))


def _shared_sample(
    fine: Cube, coarse: Cube, grid: Footprints, spectra: Spectra
) -> tuple[list[int], list[tuple[Floats, Window]]]:
    """The image's bands that have values, and the coefficients in windows of cells where both have some."""
    present = np.zeros(fine.shape[2], bool)

    def shared(cells: Window) -> tuple[Floats, Window]:
        measured, footprints = spectra.coefficients(coarse, cells), replace(grid, cells=cells)
        if np.isnan(measured[..., 0]).all():
            return measured, cells
        finite = np.isfinite(values := read(fine, footprints.pixels))
        present[:] |= finite.any((0, 1))
        valid = np.array(finite[..., present].all(2) & np.nan_to_num(values).any(2), np.float32)[..., None]
        seen = footprints.down(valid, footprints.pixels)[..., 0] * footprints.inside()
        return np.where(seen[..., None] > 0.25, measured, np.float32(np.nan)), cells

    side = int(np.clip(256 / grid.side, 16, 40))
    enough = int(np.clip(4e6 / (side * grid.side) ** 2 / fine.shape[2] * 4, 2, _WINDOWS))
    windows = fullest(map(shared, spread_over(grid.cells, side, _TRIES)), enough)
    return np.flatnonzero(present).tolist(), list(islice(windows, 2 * enough))


def _fine_values(fine: Cube, bands: Sequence[int], sharpening: Sharpening | None, window: Window) -> Floats:
    return read_only(sharpening.values(fine, *window, bands) if sharpening else read(fine, window, bands))


def _on_all_bands(rows: Sequence[Sequence[float]], spectra: Spectra, depth: int, fill: float) -> Doubles:
    full = np.full((len(rows), depth), fill, np.float64)
    full[:, list(spectra.known)] = rows
    return full


def _familiar(cells: Doubles, pixels: Floats) -> Doubles:
    """A whitening of the fine bands on trusted ground: the spread between its cells, and that within them."""
    steps = np.diff(pixels, axis=1).reshape(-1, pixels.shape[2])[:: pixels[..., 0].size // 4096 + 1]
    steps, centre = (
        bounded(steps[np.isfinite(steps).all(1)].astype(np.float64)),
        cells.sum(0) / max(len(cells), 1),
    )
    covariance = sum(rows.T @ rows / max(len(rows), 1) for rows in (cells - centre, steps))
    sizes, axes = np.linalg.eigh(covariance)
    axes = (axes / np.sqrt(sizes.clip(0) + 1e-6 * sizes[-1] + 1e-60))[:, -16:]
    return np.vstack([axes, -centre @ axes]) / np.sqrt(axes.shape[1])


def _too_little() -> InvalidInput:
    return InvalidInput(
        "The fine image and the coarse cube have too few valid pixels on the same ground to be fused, or "
        "those pixels are all alike. Check their masks, and how far they overlap.",
        "no_overlap",
        "coarse",
    )


def _describe(report: FusionReport, compared: bool | None, grid: Footprints) -> list[str]:
    (down, across), gains = report.shift, [gain for gain in report.gains if gain]
    found = f"A shift of {down:g} rows and {across:g} columns and a blur of {report.blur:g} were taken out."
    sentences = [
        f"The coarse cube's pixels are {report.ratio:.3g} times as wide as the image's. "
        + (found if compared else "They are too few to show a shift, a blur or a cloud.")
    ]
    if gains:
        sentences.append(
            f"The image's bands are {min(gains):.3g} to {max(gains):.3g} times as bright as the coarse cube, "
            "whose units the result has."
        )
    if report.disagreeing >= 0.01:
        sentences.append(
            f"About {report.disagreeing:.0%} of the coarse cube disagrees with the image, as clouds or "
            "changed ground do. There the result comes from the image alone."
        )
    share = np.prod(grid.cells.shape) * report.ratio**2 / np.prod(grid.shape)
    if share < 0.95:
        sentences.append(
            f"The coarse cube covers about {share:.0%} of the image. The rest comes from the image."
        )
    return sentences
