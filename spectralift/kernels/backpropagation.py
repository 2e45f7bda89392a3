"""Train one of the networks of `network.py` by backpropagation."""

from typing import Any

import numpy as np

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.dense import ACCUMULATE, GATE, PLAIN, multiply, scratch
from spectralift.kernels.network import RUN, forward
from spectralift.kernels.simd import LANES, load, load_first, put, sqrt, store, take, total
from spectralift.kernels.sizes import DEPTH, WIDTH

_ERROR_WEIGHT = np.float32(0.03)
"""Of the error output's loss: small, so that it takes little of the network."""


@kernel
def _outputs(inputs: Any, chosen: Any, weights: Any, run: Any, hidden: Any, out: Any) -> None:
    """Gather a run of examples into `run`, and put the network's outputs in `out`."""
    count, pitch = inputs.shape[1], run.shape[1]
    for pixel in range(RUN):
        for j in range(0, count, LANES):
            store(run, pixel * pitch + j, load_first(inputs, chosen[pixel] * count + j, count - j))
    forward(run, pitch, np.int64(1), np.int64(RUN), weights, hidden, out)


@kernel
def predict(inputs: Any, runs: Any, weights: Any, out: Any) -> None:
    """The outputs, (runs, RUN, WIDTH), for the examples that `runs`, (runs, RUN), indexes."""
    run, hidden = scratch(1, RUN, (inputs.shape[1] // LANES + 1) * LANES)[0], scratch(DEPTH, RUN, WIDTH)
    for number in range(len(runs)):
        _outputs(inputs, runs[number], weights, run, hidden, out[number])


@kernel
def adam_steps(
    inputs: Any, targets: Any, importance: Any, batches: Any, rates: Any, decay: float, done: int, state: Any
) -> float:
    """Take an AdamW step for each of `batches`, (steps, runs, RUN), which index the examples.

    `state` holds the weights, their gradient and its two running moments. Gives the mean loss.
    """
    count, weights, gradient = inputs.shape[1], state[0], state[1]
    pitch = (count // LANES + 1) * LANES
    run, hidden = scratch(1, RUN, pitch)[0], scratch(DEPTH + 1, RUN, WIDTH)
    transposed, outputs = scratch(1, DEPTH * WIDTH, WIDTH)[0], hidden[DEPTH]
    loss = 0.0
    for step in range(len(batches)):
        for row in range(DEPTH * WIDTH):
            for j in range(WIDTH):
                put(
                    transposed,
                    (row // WIDTH * WIDTH + j) * WIDTH + row % WIDTH,
                    take(weights, (count + row) * WIDTH + j),
                )
        for number in range(batches.shape[1]):
            chosen, mode = batches[step, number], ACCUMULATE if number else PLAIN
            _outputs(inputs, chosen, weights, run, hidden, outputs)
            loss += _loss_gradient(outputs, targets, importance, chosen)
            # Each layer's activations give way to the loss's gradient there.
            for layer in range(DEPTH - 1, -1, -1):
                below, above = hidden[layer], hidden[layer + 1]
                multiply(below, 1, WIDTH, WIDTH, RUN, above, 0, gradient, count + layer * WIDTH, mode)
                multiply(above, WIDTH, 1, RUN, WIDTH, transposed, layer * WIDTH, below, 0, GATE)
            multiply(run, 1, pitch, count, RUN, hidden[0], 0, gradient, 0, mode)
        _adam(state, rates[step], decay, done + step + 1)
    return loss / batches.size


@kernel
def _loss_gradient(outputs: Any, targets: Any, importance: Any, chosen: Any) -> float:
    """Replace the outputs by the loss's gradient, and give the loss.

    An example's loss is weight × √(squared error + knee), and `importance` has its weight and its knee.
    A target's last entry is the length of what the basis cannot express. It counts as error.
    """
    guesses, squares, loss = outputs[:, -1].copy(), np.empty(RUN, np.float32), np.float32(0)
    outputs[:, -1] = 0
    for pixel in range(RUN):
        added = np.float32(0)
        for j in range(0, WIDTH, LANES):
            error = load(outputs, pixel * WIDTH + j) - load(targets, chosen[pixel] * WIDTH + j)
            store(outputs, pixel * WIDTH + j, error)
            added += total(error * error)
        squares[pixel] = added
    for pixel in range(RUN):
        share = importance[chosen[pixel], 0] / np.sqrt(squares[pixel] + importance[chosen[pixel], 1])
        for j in range(pixel * WIDTH, (pixel + 1) * WIDTH, LANES):
            store(outputs, j, load(outputs, j) * share)
        outputs[pixel, -1] = _ERROR_WEIGHT * (guesses[pixel] - np.log(squares[pixel] + np.float32(1e-6)) / 2)
        loss += share * squares[pixel]
    return float(loss)


@inline
def _adam(state: Any, rate: float, decay: float, step: int) -> None:
    size = state[0].size
    pace = rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)
    for at in range(0, size, LANES):
        gradient = load(state, size + at)
        # The small terms keep unused weights and their moments from becoming denormal, which is slow.
        mean = load(state, 2 * size + at) * 0.9 + gradient * 0.1 + 1e-18
        square = load(state, 3 * size + at) * 0.99 + gradient * gradient * 0.01 + 1e-12
        store(state, 2 * size + at, mean)
        store(state, 3 * size + at, square)
        store(state, at, load(state, at) * (1 - rate * decay) - mean * pace / sqrt(square))
