"""Where compiled kernels are kept between runs.

Numba's own cache watches only the file that defines a kernel, so it would serve old code after an edit to a
function that the kernel calls. This one is keyed on the files of this folder that a kernel imports too.
"""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import IndexDataCacheFile, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from platformdirs import user_cache_path


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


# Read on import, so that it describes the code that this process runs even if the files change later.
_SOURCES = {path.stem: path.read_text("utf-8") for path in Path(__file__).parent.glob("*.py")}
_KEY = _digest([numba.__version__, llvmlite.__version__, np.__version__, sys.implementation.cache_tag])
_TURN_SECONDS = 30


@cache
def _source_key(module: str) -> str:
    imported = re.findall(r"^from spectralift\.kernels\.(\w+) import", _SOURCES[module], re.M)
    return _digest([_SOURCES[module], *map(_source_key, imported)])


def _private_temporary_folder() -> Path:
    """Compiled code is run as it is found, so a folder that another user could write to is never used."""
    folder = Path(tempfile.gettempdir(), f"spectralift-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise PermissionError(folder)
    return folder


@cache
def cache_folder() -> Path | None:
    """The first that can be written of `NUMBA_CACHE_DIR`, the user's cache folder and a temporary folder."""
    roots: list[Callable[[], Path]] = [lambda: user_cache_path("spectralift") / "kernels"]
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        roots.insert(0, lambda: Path(chosen))
    if hasattr(os, "getuid"):
        roots.append(_private_temporary_folder)
    for root in roots:
        with suppress(OSError):
            folder = root() / _KEY
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


class KernelCache(NullCache):
    """One kernel's compiled forms, each in its own files. Processes that start together compile it once."""

    def __init__(self, function: Callable[..., Any]) -> None:
        module = function.__module__.rpartition(".")[2]
        self._name = f"{module}.{function.__name__}-{_source_key(module)}"
        self._turn = ExitStack()

    def _files(self, signature: Any, codegen: Any) -> IndexDataCacheFile:
        form = _digest((signature, codegen.magic_tuple()))  # The second names the CPU and its features.
        return IndexDataCacheFile(str(cache_folder()), f"{self._name}-{form}", _KEY)

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        # Numba's own cache calls `context.refresh()`, which imports all that a compilation needs, with SciPy.
        # Compiled code needs only the runtime, and that takes half a second less.
        rtsys.initialize(context)
        if not (folder := cache_folder()):
            return None
        files = self._files(signature, context.codegen())
        if not (saved := files.load(self._name)):
            from filelock import FileLock

            # The turn lasts until the kernel is saved. One that is never given up only costs the others time.
            self._turn.close()
            with suppress(OSError):
                self._turn.enter_context(FileLock(folder / f"{self._name}.lock", timeout=_TURN_SECONDS))
            if not (saved := files.load(self._name)):
                return None
        self._turn.close()
        return CompileResult._rebuild(context, *saved)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # Code that holds addresses is good for one process only, and a full disk must not fail a job.
        with self._turn, suppress(OSError):
            if cache_folder() and not compiled.library.has_dynamic_globals:
                # Loading an environment imports its module, which is slow. An empty one is never read.
                *saved, environments = compiled._reduce()
                saved.append([each for each in environments if each.consts])
                self._files(signature, compiled.codegen).save(self._name, saved)
