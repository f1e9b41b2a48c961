"""Selection of the training device and the number of CPU cores."""

import ctypes
import os
from importlib.util import find_spec

from amanet.exceptions import AmanetError
from amanet.utils.optional import import_extra


def select_device(device: str | None = None) -> str:
    """Return "cpu" or a CUDA device: `device` if it is given, otherwise the GPU if PyTorch can use one."""
    if device is None or device == "auto":
        return "cuda" if find_spec("torch") and _detect_cuda_device() and _list_torch_gpus() else "cpu"
    if device == "cpu":
        return device
    gpus = _list_torch_gpus() if device.startswith("cuda") else ["cuda", "cuda:N"]
    if not (gpus and device in ("cuda", *gpus)):
        raise AmanetError(f"`device={device!r}` is not available. Choose from: {', '.join(['cpu', *gpus])}.")
    return device


def resolve_n_jobs(n_jobs: int | None = None) -> int:
    """Return the number of cores to use. As in joblib, -1 (and here None) is all, and -2 is all but one."""
    from joblib import cpu_count

    if n_jobs == 0:
        raise AmanetError("`jobs` cannot be 0. Set a number of cores, -1 for all, or -2 for all but one.")
    n_jobs = n_jobs or -1
    return n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs)


def _detect_cuda_device() -> bool:
    """Query the NVIDIA driver directly, because importing PyTorch takes seconds."""
    try:
        return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def _list_torch_gpus() -> list[str]:
    cuda = import_extra("torch", "torch").cuda
    return [f"cuda:{index}" for index in range(cuda.device_count())] if cuda.is_available() else []
