"""The shape of `auto`'s networks. Stored pairs depend on it, and are checked against it without numba."""

WIDTH = 32
"""Of every layer: two vectors. The last output is the error's logarithm, and the others weigh a basis."""
DEPTH = 3
"""Hidden layers."""
COMPONENTS = 16
"""The most whitened components of a pixel that a network sees."""
LAYERS = {"clean": 4, "noisy": 6}
"""Views of a pixel's surroundings, by the input's condition."""


def input_count(bands: int, condition: str) -> int:
    """Each view and two slopes by component; then a constant, the noise level and the brightness."""
    return (LAYERS[condition] + 2) * min(bands, COMPONENTS) + 3


def network_shape(bands: int, condition: str) -> tuple[int, int]:
    return input_count(bands, condition) + DEPTH * WIDTH, WIDTH
