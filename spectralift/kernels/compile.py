"""The one set of compiler options that every kernel uses."""

from collections.abc import Callable
from typing import Any

from numba import njit

from spectralift.kernels.cache import KernelCache

# Full fastmath would let LLVM assume that no NaN exists, and NaN is how kernels see no-data.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "arcp"}}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile and cache on disk. A kernel is a function of a module in this folder, never a closure."""
    compiled = njit(_nrt=True, **_OPTIONS)(function)  # type: ignore[call-overload]
    compiled._cache = KernelCache(function)
    return compiled


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a part of a kernel into its callers, so that vectors stay in registers.

    It cannot make an array. In return it counts no references, which takes atomic steps in inner loops.
    """
    return njit(forceinline=True, _nrt=False, **_OPTIONS)(function)  # type: ignore[call-overload]
