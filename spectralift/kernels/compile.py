"""The one set of compiler options that every kernel uses."""

from collections.abc import Callable
from typing import Any

from numba import njit

# Full fastmath would let LLVM assume that no NaN exists, and NaN is how kernels see no-data.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "arcp"}}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile and cache on disk. Numba keys the cache by CPU name and features."""
    return njit(cache=True, **_OPTIONS)(function)  # type: ignore[call-overload]


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a part of a kernel into its callers, so that vectors stay in registers."""
    return njit(forceinline=True, **_OPTIONS)(function)  # type: ignore[call-overload]
