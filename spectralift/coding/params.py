"""The reconstruction methods and their parameters. Free of numba, so the API and the command line use it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat

from spectralift.errors import InvalidInput
from spectralift.models import Model


class Params(Model):
    noise: NonNegativeFloat | tuple[NonNegativeFloat, ...] | None = None
    """The noise's standard deviation in the input's physical units, as one number or one a band.
    Estimated from the cube when left out."""


class OmpParams(Params):
    sparsity: Annotated[int, Field(ge=1, le=32)] | None = None
    """The most atoms that code a pixel. By default 6, or the pair's bands or atoms if they are fewer."""


class BlockParams(OmpParams):
    block_size: Annotated[int, Field(ge=1, le=64)] | Literal["adaptive"] = 10
    """The side of a block in pixels. `adaptive` splits a block while it is not homogeneous."""


class BlockTvParams(BlockParams):
    smoothness: Annotated[float, Field(ge=0, le=1000)] = 2.0
    """The weight of total variation (the paper's μ), in units of the noise."""


Method = Literal["auto", "block", "block-tv", "omp", "linear"]
PARAMS: dict[str, type[Params]] = {
    "auto": Params,
    "block": BlockParams,
    "block-tv": BlockTvParams,
    "omp": OmpParams,
    "linear": Params,
}


def parse_params(method: str, values: Mapping[str, Any]) -> Params:
    if method not in PARAMS:
        raise InvalidInput(
            f"There is no method {method!r}. Use one of {', '.join(PARAMS)}.", "unknown_method"
        )
    return PARAMS[method].parse(values)
