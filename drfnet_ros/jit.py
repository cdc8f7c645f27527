"""`@kernel`: compile a function with Numba, and keep the machine code on disk.

Numba's own cache notices only edits to the file that defines a function, and fails when no folder
is writable or a cache file is damaged. Here each entry is named by a hash of all that went into
it, so it cannot be stale, and checkouts can share one folder. The folders are safe to delete.
"""

import contextlib
import hashlib
import inspect
import io
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from enum import EnumMeta
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from drfnet_ros.errors import DrfnetError
from drfnet_ros.files import replacing

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Use as `@kernel`, or with `numba.njit`'s options, as in `@kernel(fastmath=True)`.

    The compiled function releases the interpreter's lock, so threads can run it in parallel.
    """
    if function is None:
        return partial(kernel, **options)
    _read_sources(function.__module__)
    dispatcher = numba.njit(nogil=True, **options)(function)
    dispatcher._cache = _DiskCache(function)
    return dispatcher


def cache_folders() -> list[Path]:
    """Where compiled kernels are read from and written to.

    The folder in the package serves every user of an image, and the user's own serves a read-only
    install. `NUMBA_CACHE_DIR` replaces both.
    """
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen) / "drfnet_ros"]
    user = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return [Path(__file__).parent / "__pycache__" / "kernels", Path(user) / "drfnet_ros"]


class _Loader(pickle.Unpickler):
    """Reads an entry without importing each part of Numba that once helped to compile it.

    Only Python code would use those modules' globals, and some of them load SciPy: 30 MB in all.
    """

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if (module, name) != ("numba.core.environment", "_rebuild_env"):
            return found
        return lambda home, *rest: found("numba" if home.startswith("numba.") else home, *rest)


class _DiskCache(caching.NullCache):
    """One file for each signature. A missing, damaged or unwritable file only costs a compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._paths(signature, context.codegen()):
            try:
                content = path.read_bytes()
            except OSError:
                continue
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(payload).digest():
                # Running a kernel needs Numba's allocator, but not the 40 MB of its compiler.
                rtsys.initialize(context)
                return compiler.CompileResult._rebuild(
                    context, *_Loader(io.BytesIO(payload)).load()
                )
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # it holds addresses within this process
            return
        payload = serialize.dumps(result._reduce())
        for path in self._paths(signature, result.codegen):
            with contextlib.suppress(DrfnetError, OSError), replacing(path) as partial_path:
                partial_path.write_bytes(hashlib.sha256(payload).digest() + payload)

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        toolchain = sys.version, numba.__version__, np.__version__, codegen.magic_tuple()
        arguments = [(str(one), getattr(one, "fields", None)) for one in signature]
        key = repr((_fingerprint(self._function.__module__), toolchain, arguments))
        name = f"{self._function.__qualname__}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.nbc"
        return [folder / name for folder in cache_folders()]


@cache
def _fingerprint(module_name: str) -> str:
    """A hash of everything that can be compiled into a module's kernels."""
    ingredients = _ingredients(sys.modules[module_name], set())
    return hashlib.sha256(b"\0".join(ingredients)).hexdigest()


@cache
def _source(module: ModuleType) -> bytes:
    return Path(inspect.getfile(module)).read_bytes()


@cache
def _read_sources(module_name: str) -> None:
    """Call during the import. Later, an edited file would give its hash to the old code."""
    list(_ingredients(sys.modules[module_name], set()))


def _ingredients(module: ModuleType, seen: set[ModuleType]) -> Iterator[bytes]:
    """The module's source and constants, and those of each kernel file that it imports from."""
    seen.add(module)
    yield _source(module)
    package = module.__name__.partition(".")[0] + "."
    for name, value in list(vars(module).items()):
        if name.startswith("__"):
            continue
        if isinstance(value, np.ndarray):
            yield repr((value.dtype, value.shape)).encode() + value.tobytes()
        elif isinstance(value, int | float | str | tuple | np.generic):
            yield repr(value).encode()
        elif isinstance(value, EnumMeta):
            yield repr(dict(value.__members__)).encode()
        elif isinstance(value, type):
            yield repr(getattr(value, "_fields", None)).encode()
        elif isinstance(value, ModuleType) or type(value).__module__.startswith("numba."):
            home = inspect.getmodule(value)
            if home and home not in seen and home.__name__.startswith(package):
                yield from _ingredients(home, seen)
