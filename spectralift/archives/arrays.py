"""`reconstruct_xarray`: labelled arrays in and out."""

import itertools
import math
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import numpy as np
import xarray

from spectralift.archives.stacks import Labelled, Stack, taken_apart
from spectralift.archives.tiles import Span, Work, sampled, spans
from spectralift.cubes.cube import Cube, CubeInfo, Floats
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
    unread = np.broadcast_to(np.zeros((), pixels.dtype), pixels.shape[-3:])
    axes = {name: source[name].variable for name in stack.plane if name in source.coords}
    first = stack.cube(unread, (0,) * len(stack.dates), axes)
    request = check_request(first.info, pair.record, method, params, options)
    edges = itertools.accumulate((info.shape[2] for info in request.outputs.values()), initial=0)
    bands = {
        name: slice(*ends) for name, ends in zip(request.outputs, itertools.pairwise(edges), strict=True)
    }
    work = Work(stack, pair, method, {k: v for k, v in given.items() if k not in Area.model_fields}, bands)
    lazy = not isinstance(pixels, np.ndarray)
    sides = _tile_sides(pixels.chunksize[-2:], work.depth) if lazy else pixels.shape[-2:]
    tiles = [
        spans(wanted, extent, side, first.info, request)
        for wanted, extent, side in zip(request.window, pixels.shape[-2:], sides, strict=True)
    ]
    made = (_on_dask if lazy else _at_once)(work, pixels, tiles)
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


def _side_by_side(pixels: Any, rows: Sequence[slice], columns: Sequence[slice]) -> Any:
    """Runs of rows and of columns, which may overlap, joined into one array."""
    for runs, after in ((rows, [slice(None)]), (columns, [])):
        parts = [pixels[..., run, *after] for run in runs]
        pixels = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1 - len(after))
    return pixels


def _at_once(work: Work, pixels: Array, tiles: list[list[Span]]) -> Floats:
    (rows,), (columns,) = tiles
    out = np.empty((*pixels.shape[:-3], work.depth, len(rows.wanted), len(columns.wanted)), np.float32)
    for date in np.ndindex(pixels.shape[:-3]):
        measured = work.measure(_side_by_side(pixels[date], *map(sampled, pixels.shape[-2:])), date)
        work.tile(pixels[date][:, rows.read, columns.read], date, measured, (rows, columns), out[date])
    return out


def _on_dask(work: Work, pixels: Any, tiles: list[list[Span]]) -> Any:
    """Each chunk is loaded once, and kept until its date is measured and its neighbours are done."""
    import dask.array
    from dask.highlevelgraph import HighLevelGraph
    from dask.task_spec import DataNode, Task, TaskRef

    ones = (1,) * (pixels.ndim - 3)
    pixels = pixels.rechunk((*ones, -1, None, None))
    sample = _side_by_side(pixels, *map(sampled, pixels.shape[-2:])).rechunk((*ones, -1, -1, -1))
    read = [[span.read for span in side] for side in tiles]
    sizes = [tuple(run.stop - run.start for run in side) for side in read]
    windows = _side_by_side(pixels, *read).rechunk((*ones, -1, *sizes))
    # With `map_blocks`, Dask would fuse the measuring into every tile, and so repeat it.
    name = f"reconstruct-{uuid4().hex}"
    shared = DataNode(f"pair-{name}", work)
    tasks: list[Any] = [shared]
    for date in np.ndindex(pixels.shape[:-3]):
        block = TaskRef((sample.name, *date, 0, 0, 0))
        tasks.append(measured := Task((f"measure-{name}", *date), Work.measure, shared.ref(), block, date))
        for index in np.ndindex(1, *map(len, tiles)):
            block, place = TaskRef((windows.name, *date, *index)), (tiles[0][index[1]], tiles[1][index[2]])
            tasks.append(
                Task((name, *date, *index), Work.tile, shared.ref(), block, date, measured.ref(), place)
            )
    graph = HighLevelGraph.from_collections(name, {task.key: task for task in tasks}, [sample, windows])
    chunks = [(1,) * size for size in pixels.shape[:-3]] + [(work.depth,)]
    chunks += [tuple(len(span.wanted) for span in side) for side in tiles]
    return dask.array.Array(graph, name, chunks, np.float32)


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
