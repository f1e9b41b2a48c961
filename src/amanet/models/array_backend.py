"""The operations in which a classical model's computation differs between NumPy and PyTorch."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy  # loads scipy.signal on first use

from amanet.signal.alignment import apply_to_eigenvalues


class ArrayBackend(NamedTuple):
    log: Callable[[Any], Any]
    logsumexp: Callable[[Any], Any]  # over the last axis
    eye: Callable[[int], Any]  # float64
    concatenate: Callable[[list[Any]], Any]  # along the last axis
    matrix_log: Callable[[Any], Any]  # of positive definite matrices (..., n, n)
    convolve: Callable[[Any, Any], Any]  # signals (n_windows, n_rows, n_times), causal taps (n_rows, n_taps)


NUMPY_BACKEND = ArrayBackend(
    log=np.log,
    logsumexp=partial(np.logaddexp.reduce, axis=-1),
    eye=np.eye,
    concatenate=partial(np.concatenate, axis=-1),
    matrix_log=partial(apply_to_eigenvalues, np.log),
    convolve=lambda X, taps: scipy.signal.fftconvolve(X, taps[None], axes=-1)[..., : X.shape[-1]],
)
