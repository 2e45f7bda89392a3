"""The shape of `auto`'s networks. Stored pairs depend on it, and are checked against it without numba."""

WIDTH = 32
"""Of every layer: two vectors. The last output is the error's logarithm, and the others weigh a basis."""
DEPTH = 3
"""Hidden layers."""
COMPONENTS = 16
"""The most whitened components of a pixel that a network sees."""
CORRECTOR_VIEWS = 4
"""How many versions of a pixel a network sees: the best estimate, and means of ever wider surroundings."""


def input_count(bands: int, views: int) -> int:
    """Each view and two gradients by component; then a constant, a zero and the brightness.

    A pixel with one view has no surroundings, and so no gradients.
    """
    return (views + 2 * (views > 1)) * min(bands, COMPONENTS) + 3


def weight_rows(bands: int, views: int) -> int:
    """Of a network's one matrix of weights: a row for each input, and then the other layers."""
    return input_count(bands, views) + DEPTH * WIDTH
