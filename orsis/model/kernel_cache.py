"""numba's disk cache, made quick to load from and safe against a full or damaged disk."""

from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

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
