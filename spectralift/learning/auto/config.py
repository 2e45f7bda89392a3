"""Every setting with which `auto` is trained. `python -m benchmarks.ablation` shows what they earn."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AutoConfig:
    # The linear map.
    ridges: tuple[float, ...] = (1e-9, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2)
    """The candidates, relative to each band's energy. The first only keeps duplicate bands solvable."""
    least_dark_gain: float = 0.05
    """In dB, on the mean fold. A pair gets a dark level only if it gains more."""

    # The training set.
    most_values: int = 32 << 20
    """Of inputs and targets: 128 MiB."""
    exposure_jitter: float = 0.25
    """The deviation of a pixel's log brightness: scenes differ in their light."""

    # The optimiser.
    steps_range: tuple[int, int] = (300, 16_000)
    """By default there is a step for every four pixels, within this range."""
    batch_runs: int = 4
    """A batch has this many runs of 64 pixels."""
    learning_rate: float = 0.01
    weight_decay: float = 0.4
    """Divided by the bands, up to 8: with few bands more is guesswork, so weights are held back more."""
    knee: float = 1.0
    tile_knee: float = 2.0
    """The loss grows with the square of a pixel's error, and past a knee only linearly. The squared knee is
    `knee` × the usual one for so bright a pixel, plus `tile_knee` × its tile's mean squared error."""
    tile_power: float = 0.25
    """A tile's weight falls with this power of its mean squared error, so easy scenes count too."""
    weight_floor: float = 0.1
    """A pixel's weight in the loss is its relative brightness plus this. Bright pixels hold the squared
    error, but dark ones must get their angles right too."""

    # The ensemble.
    few_bands: int = 4
    """Up to here the linear map is a poor fallback, so there are twice the networks."""
    disagreement_penalty: float = 0.5
    """A pixel's correction is divided by 1 + this × the networks' variance."""
    mean_gain: float = 2.8
    """The networks' mean gets this many times the weight that did best for one of them, up to 1."""
    region_penalty: float = 1.5
    region_gain: float = 2.0
    """In place of those two where regions of one scene were held out, which flatter the networks."""
    coder_lead: float = 1.0
    """In dB. A sparse coder replaces `auto` if it leads by more. Scores of one fold are partly chance."""


DEFAULT = AutoConfig()
