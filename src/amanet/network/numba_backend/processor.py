"""The vector width, register blocking and memory limit for the host processor."""

import os

import numpy as np
from numba.core import codegen, config


def _select_blocking() -> tuple[int, int]:
    override = vars(config)["CPU_FEATURES"]
    features = codegen.get_host_cpu_features() if override is None else override
    flags = set(features.split(","))
    if "+avx512f" in flags:
        return 16, 8
    if "+avx" in flags:
        return 8, 4
    return 4, 4 if "+sse2" in flags else 8


# A tile of ROWS × 2 accumulators takes half of the registers: 32 with AVX-512 and NEON, 16 with AVX2 and SSE.
LANES, ROWS = _select_blocking()
SPAN = 2 * LANES
# With narrow vectors, reloading activations is faster than recomputing them, unless many cores compete.
MAX_SAVED_BYTES = 2**26 if LANES < 16 and (os.cpu_count() or 1) <= 8 else 0


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def allocate_buffer(*shape: int) -> np.ndarray:
    """Return float32 zeros aligned to a cache line, since a load across two lines costs twice as much."""
    size = int(np.prod(shape))
    memory = np.zeros(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(shape)
