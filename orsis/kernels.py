"""The one way that ORSIS compiles a hot loop."""

import hashlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering lets sums vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
# No kernel is passed as a value, which is all that a C wrapper is for.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}

plain_int = cast(Callable[[Any], int], np.int64)
"""Wraps a constant that one kernel passes to another, which numba would otherwise compile anew for that value."""

COMPILING_NOTICE = "orsis: compiling for this processor, which happens once after installing or upgrading..."


def kernel(function: Function) -> Function:
    """Compile `function` on first use, cache it on disk, and run it without the GIL.

    Division by zero gives infinity or NaN, as in numpy, and indices are not checked. The cache lies in
    `NUMBA_CACHE_DIR` if that is set, else beside the source, else in the user's cache folder.
    """
    # numba names its cache files after the function, and itself notices changes only in the function's own file.
    function.__qualname__ += f"_{_fingerprint(function.__globals__)}"
    # Code in a bundle has a relative file name, which would give each working folder a cache of its own.
    source = function.__globals__.get("__file__", function.__code__.co_filename)
    function.__code__ = function.__code__.replace(co_filename=source)
    compiled = numba.njit(**_OPTIONS)(function)
    if is_jitted(compiled):  # it is not under NUMBA_DISABLE_JIT
        cache_on_disk(compiled)
    return cast(Function, compiled)


def _fingerprint(names: Mapping[str, Any]) -> str:
    """A digest of all that can be compiled into a module's kernels: these flags, its source and what it imports."""
    digest = hashlib.sha256(_source_digest(__file__) + _source_digest(names.get("__file__", "")))
    for name, value in names.items():
        if not name.startswith("__"):
            digest.update(b"\0".join(_compiled_in(value)))
    return digest.hexdigest()[:12]


def _compiled_in(value: Any) -> Iterator[bytes]:
    if isinstance(value, int | float | np.number):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray):
        yield value.tobytes()
    elif isinstance(value, tuple):
        for item in value:
            yield from _compiled_in(item)
    elif is_jitted(value):
        yield value.py_func.__qualname__.encode()
    elif isinstance(value, ModuleType) and value.__name__.startswith("orsis."):
        yield _source_digest(value.__file__ or "")


@cache
def _source_digest(file: str) -> bytes:
    return hashlib.sha256(Path(file).read_bytes()).digest() if Path(file).is_file() else b""


def at_first_compilation(action: Callable[[], None]) -> None:
    """Call `action` once, when a kernel is next found missing from the cache."""
    if action not in _waiting:
        _waiting.append(action)


def _give_notice() -> None:
    if sys.__stderr__:  # a windowed program has none
        print(COMPILING_NOTICE, file=sys.__stderr__, flush=True)


_waiting: list[Callable[[], None]] = [_give_notice]


class _Listener(event.Listener):
    """numba calls it under its compiler's lock, and only when the cache has missed."""

    def on_start(self, happening: event.Event) -> None:
        while _waiting and happening.data["dispatcher"].__module__.startswith("orsis."):
            _waiting.pop(0)()

    def on_end(self, happening: event.Event) -> None:
        """Nothing waits for the end."""


event.register("numba:compile", _Listener())


# `_Cache` reaches into numba, so it serves only the releases that the tests have run on. Others get numba's own.
_TRIED_RELEASES = {(0, 68)}


def cache_on_disk(dispatcher: Any) -> None:
    """Keep a kernel's machine code between runs, unless no folder can be written."""
    with suppress(RuntimeError):
        if numba.version_info.short in _TRIED_RELEASES:
            dispatcher._cache = _Cache(dispatcher.py_func)
        else:
            dispatcher.enable_caching()


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba first loads all that it could compile, and scipy with it: a third of a short command's time.
        # Code that is already compiled needs only the memory manager.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # a power cut can leave any bytes in the files, and the source is still there to compile
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk costs the next run time, and must not stop this one
            super().save_overload(signature, compiled)
