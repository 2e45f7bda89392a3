import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectralift.kernels.backpropagation import adam_steps, predict
from spectralift.kernels.dct_denoising import denoise_blocks
from spectralift.kernels.dense import map_pixels, map_to_planes, padded
from spectralift.kernels.network import RUN
from spectralift.kernels.simd import aligned, read_only
from spectralift.kernels.sizes import DEPTH, WIDTH
from spectralift.kernels.threads import in_chunks


@given(st.integers(1, 150), st.integers(1, 20), st.integers(1, 70))
def test_the_matrix_product_equals_numpys(pixels, few, many):
    random = np.random.default_rng(pixels)
    left, right = random.normal(size=(pixels, few)), random.normal(size=(few, many))
    out = np.empty((pixels, many), np.float32)
    map_pixels(read_only(left), padded(right), out)
    np.testing.assert_allclose(out, left @ right, atol=1e-4)


@given(st.integers(1, 500), st.integers(1, 30), st.integers(1, 40), st.sampled_from([0.0, -np.inf]))
def test_the_product_into_planes_equals_numpys_and_keeps_to_its_columns(count, few, many, least):
    random = np.random.default_rng(count)
    pixels, matrix = random.normal(size=(count, few)), random.normal(size=(many, few))
    pixels[count // 2] = np.nan
    out = np.full((many, count + 10), 7, np.float32)
    map_to_planes(pixels, matrix, least, out[:, 3 : 3 + len(pixels)])
    expected = np.pad(np.maximum(matrix @ pixels.T, least), [(0, 0), (3, 7)], constant_values=7)
    np.testing.assert_allclose(out, expected, atol=1e-4)


def reference_network(weights, inputs):
    values = inputs @ weights[: inputs.shape[1]]
    for layer in weights[inputs.shape[1] :].reshape(DEPTH, WIDTH, WIDTH):
        values = np.maximum(values, 0) @ layer
    return values


def test_backpropagation_agrees_with_finite_differences():
    random = np.random.default_rng(0)
    inputs, targets = (random.normal(size=(2 * RUN, n)).astype(np.float32) for n in (19, WIDTH))
    importance, runs = random.uniform(0.5, 2, 2 * RUN).astype(np.float32), np.arange(2 * RUN).reshape(2, RUN)
    state = aligned(4, 19 + DEPTH * WIDTH, WIDTH)
    state[0] = random.normal(0, 0.2, state[0].shape)
    weights, outputs = state[0].astype(np.float64), np.empty((2, RUN, WIDTH), np.float32)

    def squares(outputs):
        return ((outputs - targets)[:, :-1] ** 2).sum(1) + targets[:, -1] ** 2

    wanted_error = np.log(squares(reference_network(weights, inputs))) / 2

    def loss(weights):
        outputs = reference_network(weights, inputs)
        return (
            importance @ np.sqrt(squares(outputs) + 4) + 0.015 * ((outputs[:, -1] - wanted_error) ** 2).sum()
        )

    predict(inputs, runs, state[0], outputs)
    np.testing.assert_allclose(outputs.reshape(-1, WIDTH), reference_network(weights, inputs), atol=1e-4)
    adam_steps(
        inputs,
        targets,
        np.column_stack([importance, np.full_like(importance, 4)]),
        runs[None],
        np.zeros(1),
        0.0,
        0,
        state,
    )
    for _ in range(5):
        step = 1e-6 * random.normal(size=weights.shape)
        assert (state[1] * step).sum() == pytest.approx(
            (loss(weights + step) - loss(weights - step)) / 2, rel=1e-3
        )


@pytest.mark.parametrize(("first_pass", "left"), [(True, 0), (False, 0), (False, 1)])
def test_without_noise_the_overlapping_blocks_add_up_to_the_input(first_pass, left):
    planes, out, noise = aligned(3, 30, 80), aligned(3, 30, 80), np.zeros((4, 3), np.float32)
    planes[..., :40] = np.random.default_rng(0).normal(size=(3, 30, 40))
    noise[0] = 1e-12
    denoise_blocks(planes, planes, first_pass, noise, (0, left), 40, out)
    np.testing.assert_allclose(out[:, :28, left : 40 - left], planes[:, :28, left : 40 - left], atol=1e-4)


def test_chunks_come_back_in_order_from_nested_calls_and_errors_surface(monkeypatch):
    monkeypatch.setenv("SPECTRALIFT_THREADS", "3")
    sums = in_chunks(lambda a, b: sum(in_chunks(lambda c, d: (d - c) * a, 10, 3)), 9, 1)
    assert sums == [10 * n for n in range(9)]
    with pytest.raises(ZeroDivisionError):
        in_chunks(lambda start, stop: 1 / (start - 7), 20, 1)
