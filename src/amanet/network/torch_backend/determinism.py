"""Context managers that make PyTorch's results reproducible."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import RLock

import torch

_GENERATOR_LOCK = RLock()


@contextmanager
def seed_torch(seed: int) -> Iterator[None]:
    """Seed PyTorch's global generator for the block, and exclude other threads meanwhile."""
    n_devices = torch.cuda.device_count() * torch.cuda.is_initialized()
    with _GENERATOR_LOCK, torch.random.fork_rng(range(n_devices)):
        torch.manual_seed(seed)
        yield


@contextmanager
def train_deterministically(seed: int, device: str) -> Iterator[None]:
    """Seed PyTorch, enable gradients, and restrict cuDNN to deterministic algorithms."""
    cudnn_flags = torch.backends.cudnn.flags(enabled=True, deterministic=True)
    with seed_torch(seed), torch.enable_grad(), nullcontext() if device == "cpu" else cudnn_flags:
        yield


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Limit PyTorch to one thread, since its summation order depends on the thread count."""
    previous_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)
