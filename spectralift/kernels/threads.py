"""The thread pool that kernels run on. Numba's own `parallel=True` does not survive a fork."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numpy  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController

from spectralift.cores import usable_cores

T = TypeVar("T")


def thread_count() -> int:
    """`SPECTRALIFT_THREADS`, or else the cores that this process may use."""
    return max(1, int(os.environ.get("SPECTRALIFT_THREADS") or usable_cores()))


@cache
def _pool(helpers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, helpers), thread_name_prefix="kernel")


# A forked child inherits the pool but not its threads.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


_BLAS = ThreadpoolController().select(user_api="blas")
_blas_limited = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """After each product, BLAS's own threads spin for a while on the cores that kernels need."""
    # Only the first of overlapping callers sets the limit, or the last would restore it to 1.
    if all(library.num_threads == 1 for library in _BLAS.lib_controllers) or not _blas_limited.acquire(False):
        yield
        return
    try:
        with _BLAS.limit(limits=1):
            yield
    finally:
        _blas_limited.release()


def in_chunks(task: Callable[[int, int], T], count: int, size: int) -> list[T]:
    """Run `task(start, stop)` over `range(count)` in chunks of `size`, and give the results in order.

    Chunks do not depend on the number of threads, so neither do sums over their results.
    """
    starts = range(0, count, size)
    results: dict[int, T] = {}
    pending = iter(starts)

    def drain() -> None:
        for start in pending:
            results[start] = task(start, min(start + size, count))

    threads = thread_count()
    helpers = [_pool(threads - 1).submit(drain) for _ in range(min(threads, len(starts)) - 1)]
    try:
        drain()
    finally:
        # A helper that never started has nothing left to do, and waiting for it could deadlock nested calls.
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [results[start] for start in starts]
