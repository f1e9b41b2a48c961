"""The CPU back end: fused Numba kernels with explicit SIMD."""
