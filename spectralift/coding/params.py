"""The reconstruction methods and their parameters. Free of numba, so the API and the command line use it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from spectralift.errors import InvalidInput
from spectralift.models import Model

_ADAPTIVE_START = 20


class Params(Model):
    noise: NonNegativeFloat | tuple[NonNegativeFloat, ...] | None = None
    """The noise's standard deviation in the input's physical units, as one number or one a band.
    Estimated from the cube when left out."""

    @property
    def grid(self) -> int:
        """Strips start on multiples of this many rows, so that none cuts a block."""
        return 1


class OmpParams(Params):
    sparsity: Annotated[int, Field(ge=1, le=32)] | None = None
    """The most atoms that code a pixel. By default 6, or the pair's bands or atoms if they are fewer."""
    tolerance: Annotated[float, Field(ge=0, le=1000)] = 0.0
    """Stop adding atoms once the residual is within this many times the noise."""


class BlockParams(OmpParams):
    tolerance: Annotated[float, Field(ge=0, le=1000)] = 1.0
    """Stop adding atoms once the residual of a block's mean is within this many times that mean's noise."""
    block_size: Annotated[int, Field(ge=1, le=64)] | Literal["adaptive"] = 10
    """The side of a block in pixels. `adaptive` splits a block while it is not homogeneous."""

    @property
    def grid(self) -> int:
        return _ADAPTIVE_START if self.block_size == "adaptive" else self.block_size


class BlockTvParams(BlockParams):
    smoothness: Annotated[float, Field(ge=0, le=1000)] = 1.8
    """The weight of total variation (the paper's μ), in units of the noise."""
    iterations: Annotated[int, Field(ge=1, le=5000)] = 12
    """The steps of ADMM for each block."""


class CommonParams(Model):
    """Every method takes these, so that one set serves all. One that a method has no use for does nothing."""

    sparsity: PositiveInt | None = None
    block_size: PositiveInt | Literal["adaptive"] = 1
    atoms: PositiveInt = 1
    seed: NonNegativeInt = 0
    coherence_weight: NonNegativeFloat = 0.0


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
    idle = CommonParams.model_fields.keys() - PARAMS[method].model_fields.keys()
    common_params(values)
    return PARAMS[method].parse({name: value for name, value in values.items() if name not in idle})


def common_params(values: Mapping[str, Any]) -> CommonParams:
    return CommonParams.parse(
        {name: value for name, value in values.items() if name in CommonParams.model_fields}
    )


def require_sparse(method: str) -> None:
    """Refuse to give the codes of a method that has none."""
    sparse = [name for name, params in PARAMS.items() if issubclass(params, OmpParams)]
    if method not in sparse:
        raise InvalidInput(
            f"The method {method!r} has no sparse codes. Use one of {', '.join(sparse)}.", "no_codes"
        )
