"""The small networks behind `auto`: their inputs, and their joint prediction for a tile.

A network sees a pixel and its surroundings divided by the pixel's length, and its output is multiplied by
that length, so the result scales with the input. It has no biases: one input is always 1. All layers are
`WIDTH` wide, so its weights are one matrix: the first layer, and `DEPTH` more below it.

Stored pairs depend on these inputs. Changing one needs a new format version.
"""

from typing import Any

import numpy as np

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.dense import PLAIN, RECTIFY, multiply, scratch
from spectralift.kernels.simd import (
    LANES,
    load,
    load_first,
    maximum,
    minimum,
    put,
    splat,
    spread,
    sqrt,
    store,
    take,
    total,
)
from spectralift.kernels.sizes import DEPTH, WIDTH

RUN = 64
"""Pixels that go through the layers together."""
_CONTRAST = 4.0
"""Differences from neighbours are small; this brings them to about unit size."""


@inline
def _whiten(stack: Any, at: int, size: int, whitening: Any, out: Any, start: int) -> Any:
    """Whiten a vector of pixels into rows of `out`, and give their squared lengths."""
    bands, components = whitening.shape
    energy = splat(0.0)
    for j in range(components):
        value = splat(0.0)
        for band in range(bands):
            value += load(stack, at + band * size) * spread(whitening, band * components + j)
        store(out, start + j * RUN, value)
        energy += value * value
    return energy


@kernel
def _describe(
    stack: Any, valid: Any, start: int, pixels: int, whitening: Any, out: Any, lengths: Any
) -> None:
    """Fill `out`, (inputs and spare rows, RUN), and `lengths` for the pixels from a flat index on.

    `stack` is (layers, bands, rows, pitch): the best estimate of the pixels, and then other views of them.
    After whitening, a pixel's length is its brightness. A masked pixel gets the length 0. With one layer,
    pixels have no neighbours.
    """
    layers, bands, rows, pitch = stack.shape
    size, block = rows * pitch, whitening.shape[1] * RUN
    gradients = 2 if layers > 1 else 0
    rest = (layers + gradients) * block
    for lane in range(0, pixels, LANES):
        at = start + lane
        energy = _whiten(stack, at, size, whitening, out, lane) + 1e-30
        for layer in range(1, layers):
            other = _whiten(stack, layer * bands * size + at, size, whitening, out, layer * block + lane)
            share = _CONTRAST / sqrt(energy + other)
            for j in range(lane, block, RUN):
                store(out, layer * block + j, (load(out, layer * block + j) - load(out, j)) * share)
        # Gradients across and down, from which a network undoes small shifts between bands or sensors.
        for axis in range(gradients):
            step, here = 1 + axis * (pitch - 1), (layers + axis) * block
            after, before = load(valid, at + step), load(valid, at - step)
            other = _whiten(stack, at + step, size, whitening, out, here + lane) * after
            other += _whiten(stack, at - step, size, whitening, out, rest + lane) * before
            share = _CONTRAST / (sqrt(energy + other) * maximum(after + before, 1.0))
            for j in range(lane, block, RUN):
                centre = load(out, j)
                gradient = (load(out, here + j) - centre) * after + (centre - load(out, rest + j)) * before
                store(out, here + j, gradient * share)
        length = sqrt(energy)
        share = 1.0 / length
        for j in range(lane, block, RUN):
            store(out, j, load(out, j) * share)
        store(out, rest + lane, splat(1.0))
        store(out, rest + RUN + lane, splat(0.0))  # Stored networks have this input, which is idle.
        store(out, rest + 2 * RUN + lane, sqrt(sqrt(minimum(length, 20.0))) * 1.3)
        store(lengths, lane, length * load(valid, at))


@kernel
def describe_runs(stack: Any, valid: Any, starts: Any, whitening: Any, inputs: Any, lengths: Any) -> None:
    """Fill `inputs`, (runs, inputs, RUN), and `lengths`, (runs, RUN), for the runs at these flat indices."""
    count = inputs.shape[1]
    run = scratch(1, count + whitening.shape[1], RUN)[0]
    for number in range(len(starts)):
        _describe(stack, valid, starts[number], np.int64(RUN), whitening, run, lengths[number])
        for at in range(0, count * RUN, LANES):
            store(inputs, number * count * RUN + at, load(run, at))


@kernel
def forward(inputs: Any, down: int, across: int, pixels: int, weights: Any, hidden: Any, out: Any) -> None:
    """One network, on a run whose pixels are `down` apart and whose inputs `across`."""
    count = len(weights) - DEPTH * WIDTH
    multiply(inputs, down, across, pixels, count, weights, 0, hidden[0], 0, RECTIFY)
    for layer in range(DEPTH - 1):
        multiply(
            hidden[layer],
            WIDTH,
            1,
            pixels,
            WIDTH,
            weights,
            count + layer * WIDTH,
            hidden[layer + 1],
            0,
            RECTIFY,
        )
    multiply(hidden[DEPTH - 1], WIDTH, 1, pixels, WIDTH, weights, count + (DEPTH - 1) * WIDTH, out, 0, PLAIN)


@kernel
def predict_tile(
    stack: Any,
    valid: Any,
    corner: int,
    whitening: Any,
    networks: Any,
    mapping: Any,
    disagreement_penalty: float,
    error_weights: Any,
    prototypes: Any,
    reach: float,
    out: Any,
    errors: Any,
    left: int,
    columns: int,
) -> None:
    """Write spectra into some columns of `out`, (rows, all columns, bands), and of `errors` if it has rows.

    `corner` is the flat index of the first pixel. `mapping` takes the networks' mean output, and then the
    best estimate's planes, to a spectrum. A network's last output is the logarithm of its error.
    `error_weights` weigh that and the networks' disagreement.
    """
    _, bands, rows, pitch = stack.shape
    count, joint = networks.shape[1] - DEPTH * WIDTH, WIDTH + bands
    run, hidden = scratch(1, count + whitening.shape[1], RUN)[0], scratch(DEPTH, RUN, WIDTH)
    outputs, joined = scratch(len(networks), RUN, WIDTH), scratch(1, RUN, joint)[0]
    by_pixel = np.empty((3, RUN), np.float32)
    lengths, weights, variances = by_pixel[0], by_pixel[1], by_pixel[2]
    for row in range(len(out)):
        for column in range(0, columns, RUN):
            start, pixels = corner + row * pitch + column, min(RUN, columns - column)
            _describe(stack, valid, start, pixels, whitening, run, lengths)
            for number in range(len(networks)):
                forward(run, np.int64(1), np.int64(RUN), pixels, networks[number], hidden, outputs[number])
            _familiarity(run, pixels, prototypes, reach, lengths, weights)
            _average(outputs, weights[:pixels], np.float32(disagreement_penalty), joined, variances)
            for band in range(bands):
                for pixel in range(pixels):
                    value = take(stack, band * rows * pitch + start + pixel) * take(valid, start + pixel)
                    put(joined, pixel * joint + WIDTH + band, value)
            multiply(joined, joint, 1, pixels, joint, mapping, 0, out[row], left + column, PLAIN)
            for pixel in range(pixels if len(errors) else 0):
                own = error_weights[0] * np.exp(min(outputs[:, pixel, -1].sum() / max(1, len(outputs)), 5.0))
                errors[row, left + column + pixel] = lengths[pixel] * np.sqrt(
                    own**2 + error_weights[1] ** 2 * variances[pixel]
                )


@kernel
def _familiarity(run: Any, pixels: int, prototypes: Any, reach: float, lengths: Any, weights: Any) -> None:
    """Weigh each pixel by its length, and less if it is further than `reach` from all prototypes, if any."""
    count, components = prototypes.shape
    for lane in range(0, pixels, LANES):
        nearest = splat(-1.0 if count else 1.0)
        for start in range(0, count * components, components):
            cosine = splat(0.0)
            for j in range(components):
                cosine += load(run, j * RUN + lane) * spread(prototypes, start + j)
            nearest = maximum(nearest, cosine)
        store(weights, lane, load(lengths, lane) * reach / maximum(2.0 - 2.0 * nearest, reach))


@kernel
def _average(
    outputs: Any, weights: Any, disagreement_penalty: np.float32, joined: Any, variances: Any
) -> None:
    """Each pixel's mean output times its weight, held back as far as the networks disagree about it.

    They disagree on spectra unlike those they learned from, where the linear map is the safer guess.
    """
    share = np.float32(1 / max(1, len(outputs)))
    for pixel in range(len(weights)):
        first = second = squares = splat(0.0)
        for at in range(pixel * WIDTH, outputs.size, RUN * WIDTH):
            low, high = load(outputs, at), load_first(outputs, at + LANES, LANES - 1)
            first, second, squares = first + low, second + high, squares + low * low + high * high
        first, second = first * share, second * share
        variance = max(total(squares * share - first * first - second * second), np.float32(0))
        weight = take(weights, pixel) / (np.float32(1) + disagreement_penalty * variance)
        store(joined, pixel * joined.shape[1], first * weight)
        store(joined, pixel * joined.shape[1] + LANES, second * weight)
        put(variances, pixel, variance)
