"""Compilation of the kernels, with an on-disk cache."""

import hashlib
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event

# Numba's cache detects a change to a kernel's file, but not to the files whose code it inlines.
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:8]
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it on disk if a cache directory is writable."""
    function.__qualname__ += f"_{_DIGEST}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def compile_subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
    return numba.njit(**options)(function)


class _CompilationLogger(event.Listener):
    def __init__(self) -> None:
        self._once = threading.Lock()

    def on_start(self, compile_event: Any) -> None:
        is_kernel = compile_event.data["dispatcher"].py_func.__module__.startswith(__package__)
        if is_kernel and self._once.acquire(blocking=False):
            logging.getLogger(__name__).info("Compiling the kernels for this processor. This happens once.")

    def on_end(self, compile_event: Any) -> None:
        pass


event.register("numba:compile", _CompilationLogger())
