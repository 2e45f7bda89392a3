"""`reconstruct_xarray`: labelled arrays in and out."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

import numpy as np
import xarray

from spectralift.archives.stacks import Labelled, Stack, taken_apart
from spectralift.archives.tiles import Date, Measured, Work, sampled
from spectralift.cubes.cube import ALL, Cube, CubeInfo, Floats
from spectralift.cubes.options import Area
from spectralift.cubes.rasters import Array
from spectralift.errors import InvalidInput
from spectralift.pairs.pair import Pair
from spectralift.prior.pairs import built_in_pair
from spectralift.reconstruction.inputs import Inputs
from spectralift.reconstruction.options import OTHER_CUBES, Options
from spectralift.reconstruction.request import check_request
from spectralift.rounding import ceil_div

_CHUNK_BYTES = 128 << 20
"""Dask's own default. A result is many times as large as its input, so large chunks are split."""


def reconstruct_xarray(source: Labelled, pair: Pair | str, method: str = "auto", **given: Any) -> Labelled:
    """Reconstruct each date of a DataArray, or of a Dataset with a variable a band. On Dask it is lazy.

    The arguments are those of `reconstruct`. The result has the dimensions (…, wavelength, y, x), with NaN at
    no-data. With `expected_error` it is a Dataset of `cube` and `expected_error`.
    """
    stack, pixels = taken_apart(source)
    pair = pair if isinstance(pair, Pair) else built_in_pair(pair)
    options, params = Options.split(given)
    single = {name: getattr(options, name) is not None for name in OTHER_CUBES}
    single |= {"codes": options.codes, "corners": bool(options.calibration and options.calibration.corners)}
    if name := next(filter(single.get, single), None):
        raise InvalidInput(
            f"`{name}` is for one image: pass that to `spectralift.Reconstruction`.", "invalid_parameter"
        )
    # A corner of zeros is read in place of the first date, which gives its labels and loads nothing.
    corner = np.zeros((pixels.shape[-3], *np.minimum(pixels.shape[-2:], 4)), pixels.dtype)
    axes = {name: source[name].variable[:4] for name in stack.plane if name in source.coords}
    first = stack.cube(corner, (0,) * len(stack.dates), axes)
    first = replace(first, info=first.info.replace(shape=(*pixels.shape[-2:], first.shape[2])))
    request = check_request(first.info, pair.record, method, params, options)
    edges = itertools.accumulate((info.shape[2] for info in request.outputs.values()), initial=0)
    bands = {
        name: slice(*ends) for name, ends in zip(request.outputs, itertools.pairwise(edges), strict=True)
    }
    anywhere = {name: value for name, value in given.items() if name not in Area.model_fields}
    work = Work(stack, pair, method, anywhere, first.shape[:2], request.parsed.grid, bands)
    made = (_at_once if isinstance(pixels, np.ndarray) else _on_dask)(work, pixels, request.window)
    area = {
        name: slice(span.start, span.stop) for name, span in zip(stack.plane, request.window, strict=True)
    }
    source = source.isel(area)
    provenance = Inputs(first, pair).provenance(request, method)
    arrays = {
        name: _labelled(
            made[..., bands[name], :, :], info.replace(provenance=provenance), stack, source, name
        )
        for name, info in request.outputs.items()
    }
    if len(arrays) == 1:
        return arrays["cube"]
    if options.expected_error is True and not options.derive:
        arrays["expected_error"] = arrays["expected_error"].squeeze("band", drop=True)
    return xarray.Dataset({"cube": arrays["cube"]} | arrays)


def _tile_sides(chunk: Sequence[int], depth: int) -> list[int]:
    """The input's own chunks, or equal parts of them. All but the last are of one size, as Zarr needs."""
    parts = [1, 1]
    while math.prod(sides := [*map(ceil_div, chunk, parts)]) * depth * 4 > _CHUNK_BYTES:
        parts[int(sides[1] > sides[0])] *= 2
    return sides


def _sample(pixels: Any) -> Any:
    for axis in (-2, -1):
        parts = [pixels[..., run, *[ALL] * (-1 - axis)] for run in sampled(pixels.shape[axis])]
        pixels = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=axis)
    return pixels


def _at_once(work: Work, pixels: Array, window: Sequence[range]) -> Floats:
    out = np.empty((*pixels.shape[:-3], work.depth, *map(len, window)), np.float32)
    for date in np.ndindex(pixels.shape[:-3]):
        work.run({(0, 0): pixels[date]}, date, work.measure(_sample(pixels[date]), date), window, out[date])
    return out


def _on_dask(work: Work, pixels: Any, window: Sequence[range]) -> Any:
    """Each chunk is loaded once, and kept until its date is measured and its neighbours are done.

    The tasks are laid out here, since `map_blocks` would fuse the measuring into every tile, and repeat it.
    """
    import dask.array
    from dask.highlevelgraph import HighLevelGraph
    from dask.task_spec import DataNode, Task, TaskRef

    dates, sides = pixels.shape[:-3], _tile_sides(pixels.chunksize[-2:], work.depth)
    pixels = pixels.rechunk((*[1] * len(dates), -1, None, None))
    sample, pixels = _sample(pixels).rechunk({-2: -1, -1: -1}), pixels.rechunk({-2: sides[0], -1: sides[1]})
    tiles = [
        [span[at : at + side] for at in range(0, len(span), side)]
        for span, side in zip(window, sides, strict=True)
    ]
    name = f"reconstruct-{uuid4().hex}"
    shared = DataNode(f"pair-{name}", work)
    tasks: list[Any] = [shared]
    for date in np.ndindex(dates):
        whole = TaskRef((sample.name, *date, 0, 0, 0))
        tasks.append(measured := Task((f"measure-{name}", *date), Work.measure, shared.ref(), whole, date))
        for row, column in np.ndindex(*map(len, tiles)):
            tile = tiles[0][row], tiles[1][column]
            near = (
                range(a.start // b, ceil_div(a.stop, b))
                for a, b in zip(work.around(tile), sides, strict=True)
            )
            chunks = {
                (down * sides[0], across * sides[1]): TaskRef((pixels.name, *date, 0, down, across))
                for down, across in itertools.product(*near)
            }
            arguments = shared.ref(), date, measured.ref(), tile, tuple(chunks), *chunks.values()
            tasks.append(Task((name, *date, 0, row, column), _run, *arguments))
    graph = HighLevelGraph.from_collections(name, {task.key: task for task in tasks}, [sample, pixels])
    sizes = [*((1,) * count for count in dates), (work.depth,), *(tuple(map(len, side)) for side in tiles)]
    return dask.array.Array(graph, name, sizes, np.float32)


def _run(
    work: Work, date: Date, measured: Measured | None, tile: Sequence[range], corners: Any, *chunks: Array
) -> Floats:
    return work.run(dict(zip(corners, chunks, strict=True)), date, measured, tile)


def _labelled(values: Any, info: CubeInfo, stack: Stack, source: Labelled, name: str) -> xarray.DataArray:
    """An output with its own bands' labels, and with the input's place, dates and other coordinates."""
    pixel = info.replace(shape=(1, 1, info.shape[2]), crs=None, transform=None, gcps=None, rpcs=None)
    own = Cube(np.zeros(pixel.shape, np.float32), pixel).to_xarray()
    coordinates = {key: each.variable for key, each in own.coords.items() if each.dims == own.dims[:1]}
    band, attributes = own.dims[0], own.attrs
    for key, kept in source.coords.variables.items():
        if stack.band not in kept.dims and key not in coordinates:
            # stackstac keeps sets and None among its coordinates, which no file can hold.
            plain = kept.dtype != object or key in source.indexes
            coordinates[key] = kept if plain else kept.copy(data=np.vectorize(str, [str])(kept.values))
    layer = next(iter(stack.layers.values()))
    stated = stack.labels.attrs | layer.encoding | layer.attrs
    for key, plain_form in (("grid_mapping", str), ("crs", str), ("transform", list)):
        if stated.get(key) is not None:
            attributes[key] = plain_form(stated[key])
    return xarray.DataArray(values, coordinates, (*stack.dates, band, *stack.plane), name, attributes)
