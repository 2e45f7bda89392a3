"""Synthetic scenes: balls on a tiled floor before a tiled wall, painted with measured reflectances.

x runs right, y up and z away from the camera. The floor is y = 0 and the wall is z = WALL.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Cube, Floats
from spectralift.examples.reflectances import WAVELENGTHS, chart_reflectances
from spectralift.prior.libraries import colour_library

EYE = np.array([0.0, 2.3, -6.0], np.float32)
LAMP = np.array([-0.52, 0.68, -0.517], np.float32)
WALL = 2.5
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Layout:
    paints: Floats
    """(paints, bands) reflectances, which the other fields index."""
    balls: Floats
    """(balls, 3): x, z and radius. Each rests on the floor."""
    ball_paints: Indices
    """(balls, 2): the two paints that are marbled on each ball."""
    wall: Indices
    floor: Indices
    """Grids of paints, one a tile, repeated as far as the eye sees."""
    tile: float


def example_scene(rows: int = 384, columns: int = 512) -> Cube:
    """The scene of the demo and the manual, painted from two charts that no training scene draws on."""
    paints = np.concatenate([chart_reflectances("BabelColor Average"), chart_reflectances("PMC")])
    balls = [
        (-1.75, 0.5, 0.85), (0.15, 0.9, 0.7), (1.85, 0.3, 0.95),
        (-0.85, -1.3, 0.45), (0.45, -0.9, 0.55), (1.45, -1.7, 0.3), (-1.75, -1.5, 0.28),
    ]  # fmt: skip
    ball_paints = [(14, 6), (13, 10), (12, 17), (15, 11), (16, 9), (6, 6), (5, 5)]
    wall = np.random.default_rng(3).permutation(len(paints))[:50].reshape(5, 10)
    floor = np.array([[19, 20], [20, 19]])
    return render(
        Layout(paints, np.array(balls, np.float32), np.array(ball_paints), wall, floor, 0.8), rows, columns
    )


def training_scene(seed: int, rows: int = 128, columns: int = 128) -> Cube:
    """A random scene, with small tiles so that it shows many paints."""
    random, measured = np.random.default_rng(seed), colour_library()[:, : len(WAVELENGTHS)].clip(1e-3, 1)
    # A thinner or thicker coat of a pigment gives a power of its reflectance, and so a new paint.
    paints = measured ** random.uniform(0.4, 1.6, (len(measured), 1)).astype(np.float32)
    places = [(x, z) for x in (-1.8, -0.6, 0.6, 1.8) for z in (-1.2, 0.8)]
    balls = np.column_stack([places + random.uniform(-0.2, 0.2, (8, 2)), random.uniform(0.25, 0.55, 8)])
    ball_paints, wall, floor = (random.integers(len(paints), size=n) for n in ((8, 2), (16, 16), (16, 16)))
    return render(Layout(paints, balls.astype(np.float32), ball_paints, wall, floor, 0.6), rows, columns)


def render(layout: Layout, rows: int, columns: int) -> Cube:
    """Trace four rays a pixel, so that pixels on edges are mixtures, as in a camera."""
    cube = np.zeros((rows * columns, layout.paints.shape[1]), np.float32)
    for down, across in ((0.125, 0.375), (0.375, 0.875), (0.625, 0.125), (0.875, 0.625)):
        row, column = np.mgrid[:rows, :columns].reshape(2, -1).astype(np.float32)
        row, column = row + down, column + across
        rays = np.column_stack([column - columns / 2, 0.2 * rows - row, np.full_like(row, 1.05 * columns)])
        cube += _trace(layout, _unit(rays)) / 4
    return Cube.from_array(cube.clip(0, 1).reshape(rows, columns, -1), wavelengths=WAVELENGTHS)


def _trace(layout: Layout, rays: Floats) -> Floats:
    """The spectrum that comes back along each of (rays, 3) unit directions."""
    centres, radii = layout.balls[:, [0, 2, 1]], layout.balls[:, 2]
    along, apart = _closest_approach(EYE[None], rays, centres)
    to_balls = np.where(apart < radii, along - np.sqrt(np.abs(radii**2 - apart**2)), np.inf)
    to_floor = EYE[1] / np.maximum(-rays[:, 1], 1e-6)
    distances = np.column_stack([to_balls, to_floor, (WALL - EYE[2]) / rays[:, 2]])
    hit = distances.argmin(axis=1)
    points = EYE + rays * distances.min(axis=1, keepdims=True)
    on_ball, on_floor, ball = hit < len(radii), hit == len(radii), np.minimum(hit, len(radii) - 1)

    x, y, z = points.T
    tiles = np.where(on_floor, _tile(layout.floor, x, z, layout.tile), _tile(layout.wall, x, y, layout.tile))
    first, second = np.where(on_ball, layout.ball_paints[ball].T, tiles)
    marbling = 0.5 + 0.5 * np.tanh(3 * np.sin(7 * y + 3 * x + 1.5 * np.sin(4 * x + 3 * z)))[:, None]
    paint = marbling * layout.paints[first] + (1 - marbling) * layout.paints[second]

    flat = np.where(on_floor[:, None], *np.array([[0, 1, 0], [0, 0, -1]], np.float32))
    normals = np.where(on_ball[:, None], _unit(points - centres[ball]), flat)
    along, apart = _closest_approach(points, LAMP[None], centres)
    others = hit[:, None] != np.arange(len(radii))
    edge = (0.5 + 4 * (apart - radii) / np.maximum(along, 1e-3)).clip(0, 1)
    lit = np.where(others & (along > 0), edge, 1).prod(axis=1)
    sky = np.where(others, 1 - 0.8 * radii**2 / (along**2 + apart**2), 1).prod(axis=1)
    diffuse = 0.32 * sky + 0.85 * lit * (normals @ LAMP).clip(0)
    gloss = 0.5 * on_ball * lit * (normals * _unit(LAMP - rays)).sum(axis=1).clip(0) ** 120
    return paint * diffuse[:, None] + gloss[:, None]


def _closest_approach(origins: Floats, directions: Floats, centres: Floats) -> tuple[Floats, Floats]:
    """How far along each ray each centre is passed, and how far off; both (rays, centres)."""
    along = directions @ centres.T - (origins * directions).sum(axis=1, keepdims=True)
    squared = (origins**2).sum(axis=1, keepdims=True) - 2 * origins @ centres.T + (centres**2).sum(axis=1)
    return along, np.sqrt((squared - along**2).clip(0))


def _tile(grid: Indices, across: Floats, up: Floats, side: float) -> Indices:
    return grid[(up // side).astype(int) % grid.shape[0], (across // side).astype(int) % grid.shape[1]]


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
