"""Loading of NumPy arrays, after their headers are validated. Nothing is unpickled."""

import math
from pathlib import Path
from typing import IO

import numpy as np

from amanet.data.limits import MAX_TRIALS, check_size
from amanet.exceptions import AmanetError

MAX_METADATA_BYTES = 1024 * MAX_TRIALS  # for each array that is not numeric


def load_array(path: Path, encoding: str) -> np.ndarray:
    """Return a read-only memory map of a .npy file."""
    with path.open("rb") as file:
        check_array_header(file, path.stat().st_size, "its array", path.name)
    return decode_array(np.asarray(np.lib.format.open_memmap(path, "r")), encoding)


def decode_array(array: np.ndarray, encoding: str) -> np.ndarray:
    return np.strings.decode(array, encoding) if array.dtype.kind == "S" else array


def check_array_header(stream: IO[bytes], n_stored_bytes: int, name: str, source: str) -> tuple[int, ...]:
    """Return the shape of the array `name`, unless it is pickled, too large for any signal, or truncated."""
    is_version_1 = np.lib.format.read_magic(stream) == (1, 0)
    parse = np.lib.format.read_array_header_1_0 if is_version_1 else np.lib.format.read_array_header_2_0
    shape, _, dtype = parse(stream)
    if dtype.hasobject:
        raise AmanetError(
            f"{source} stores {name} as pickled Python objects, which are unsafe to load. "
            "Save it as a plain array of numbers or strings."
        )
    size = math.prod(shape)
    if dtype.kind in "fiu" and len(shape) > 1 and size:
        check_size(min(shape), size // min(shape), source)
    elif max(size * dtype.itemsize, size) > MAX_METADATA_BYTES:
        raise AmanetError(
            f"{source} stores {name} as {dtype} of shape {shape}. "
            "Save the signal as numbers of shape (trials, channels, samples), with one label per trial."
        )
    if size * dtype.itemsize > n_stored_bytes - stream.tell():
        raise AmanetError(f"{source} is truncated within {name}. Copy or save it again.")
    return shape
