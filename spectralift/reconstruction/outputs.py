"""The table of outputs. The library, the worker, the store, the client and the command line follow from it.

To add one, write its module with a `make(job, estimate)` that gives a window of it, and add a row here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from spectralift.cubes.cube import CubeInfo
from spectralift.methods.coders import Params, SparseParams
from spectralift.reconstruction.options import Options


@dataclass(frozen=True)
class Output:
    summary: str
    option: str | None
    """The field of `Options` that asks for it. Outputs that share one are saved as one `.npz`."""
    describe: Callable[[CubeInfo, Options, Params], CubeInfo]
    """What it is, from what the result is."""
    maker: str
    """`module:function`, which takes the `Job` and an `Estimate`, and gives that window's values."""
    form: str | None = None
    """`module:function`, which takes the `Job`, and gives a `Form` if the values are coefficients."""

    def make(self, job: Any, estimate: Any) -> Any:
        return resolve_name(f"{__package__}.{self.maker}")(job, estimate)

    def form_in(self, job: Any) -> Any:
        return self.form and resolve_name(f"{__package__}.{self.form}")(job)


def _errors(result: CubeInfo, options: Options, _: Params) -> CubeInfo:
    if options.expected_error is True and not options.derive:
        return result.with_bands(1)
    labels = {name: getattr(result, name) for name in ("wavelengths", "fwhm", "band_names")}
    return result.with_bands(result.shape[2], **labels)


def _codes(dtype: str) -> Callable[[CubeInfo, Options, Params], CubeInfo]:
    def describe(result: CubeInfo, _: Options, params: Params) -> CubeInfo:
        assert isinstance(params, SparseParams)
        return result.with_bands(params.slots, dtype)

    return describe


# fmt: off
OUTPUTS = {
    "expected_error": Output(
        "Each pixel's expected root mean square error, or one standard deviation for each band.",
        "expected_error", _errors, "errors:make", "errors:form"),
    "indices": Output("Each pixel's atoms, with -1 for none.", "codes", _codes("int32"), "values:indices"),
    "weights": Output("The weights of those atoms.", "codes", _codes("float32"), "values:weights"),
    # The result comes last, so that it is the last to be published.
    "cube": Output("The result.", None, lambda result, *_: result, "values:make", "values:form"),
}
# fmt: on


BY_OPTION = {
    output.option: [name for name, other in OUTPUTS.items() if other.option == output.option]
    for output in OUTPUTS.values()
    if output.option
}
"""The options that ask for something beside the result, each with the names of its outputs."""
