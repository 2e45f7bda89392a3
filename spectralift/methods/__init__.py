"""The table of methods. Validation, OpenAPI, the command line and the web page all follow from it.

Nothing in this package imports numba. docs/architecture.md says how to add a method.
"""

from typing import TYPE_CHECKING, Literal, TypeAlias

from spectralift.errors import InvalidInput
from spectralift.methods.coders import (
    BlockParams,
    BlockTvParams,
    LassoParams,
    OmpParams,
    Params,
    SparseParams,
    SunsalTvParams,
)
from spectralift.methods.learners import Core1Params, Core2Params, PursuitParams, TrainingParams, TvAdmmParams
from spectralift.methods.table import Method, Methods

CODERS = Methods[Params](
    "method",
    {
        "auto": Method(
            "coders.auto.run", Params, "A linear map with a learned correction. The most accurate."
        ),
        "block": Method("coders.block", BlockParams, "The pixels of a block share a few atoms."),
        "block-tv": Method("coders.block_tv", BlockTvParams, "Like block, and smooths noise within a block."),
        "omp": Method("coders.omp", OmpParams, "Orthogonal matching pursuit on each pixel."),
        "lasso": Method("coders.lasso", LassoParams, "The lasso on each pixel. Can give abundances."),
        "sunsal-tv": Method("coders.sunsal_tv", SunsalTvParams, "The lasso with total variation. Slow."),
        "linear": Method("coders.linear", Params, "One matrix for every pixel. The fastest."),
    },
)
"""The ways to reconstruct. `prepare(pair, params, survey)` gives a `coders.estimator.Estimator`."""

LEARNERS = Methods[TrainingParams](
    "training method",
    {
        "tv-admm": Method(
            "learning.dictionaries.tv_admm", TvAdmmParams, "Learns from patches, under total variation."
        ),
        "core-1": Method(
            "learning.dictionaries.core", Core1Params, "Keeps each subset of atoms apart from the others."
        ),
        "core-2": Method(
            "learning.dictionaries.core", Core2Params, "Like core-1, and keeps a subset's own atoms apart."
        ),
        "ksvd": Method(
            "learning.dictionaries.ksvd", PursuitParams, "K-SVD on the few and the many bands together."
        ),
        "two-stage": Method(
            "learning.dictionaries.two_stage", PursuitParams, "K-SVD on the few bands, then a fit."
        ),
    },
)
"""The ways to learn atoms. `prepare(patches, low_bands, noise, params)` gives a `Learner`."""

SCORED = ("auto", "block", "block-tv", "omp", "linear")
"""The coders that are fast enough for every training to score them."""

if TYPE_CHECKING:
    CoderName: TypeAlias = str
    LearnerName: TypeAlias = str
else:
    CoderName, LearnerName = Literal[*CODERS], Literal[*LEARNERS]


def require_sparse(method: str) -> None:
    """Refuse to give the codes of a method that has none."""
    sparse = [name for name, params in CODERS.models.items() if issubclass(params, SparseParams)]
    if method not in sparse:
        raise InvalidInput(
            f"The method {method!r} has no sparse codes. Use one of {', '.join(sparse)}.", "no_codes"
        )
