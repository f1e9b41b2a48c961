"""Loading of MATLAB files of any version.

SciPy does not validate type codes and sizes, so one corrupt byte can crash the process or exhaust memory.
"""

import io
import math
import mmap
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import mat_struct

from amanet.data.limits import check_size

HEADER_BYTES = 128
HDF5_VERSION = 0x200
MATRIX, COMPRESSED = 14, 15
VALUE_TYPES = frozenset([*range(1, 8), 9, 12, 13, 16, 17, 18])
CELL, STRUCT, OBJECT, SPARSE, DOUBLE, FUNCTION, OPAQUE = 1, 2, 3, 5, 6, 16, 17
IS_COMPLEX = 0x800
MAX_EMPTY_ELEMENTS = 2**16  # empty strings and structures without fields have a shape but occupy no bytes
MATRIX_HEADER_BYTES = 128  # enough for the tag, the flags and the shape


def load_matlab_file(path: Path, names: Sequence[str] | None = None) -> dict[str, Any]:
    """Return the variables `names`, or all: structures as dicts, cell arrays as lists, and squeezed arrays.

    Raise ValueError if the declared types or sizes do not match the content.
    """
    with path.open("rb") as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    if not all(content[:4]):  # version 4, whose reader is pure Python
        return _load_variables(io.BytesIO(content), names)
    order = {b"IM": "<", b"MI": ">"}.get(bytes(content[HEADER_BYTES - 2 : HEADER_BYTES]))
    if order is None:
        raise ValueError("no MATLAB header")
    if struct.unpack_from(f"{order}H", content, HEADER_BYTES - 4)[0] == HDF5_VERSION:
        return _load_hdf5(path, names)
    elements = list(_iterate_elements(content[HEADER_BYTES:], order))
    if all(data_type != COMPRESSED for data_type, _ in elements):
        for element in elements:
            _check_matrix(*element, order, path.name)
        with path.open("rb") as file:
            return _load_variables(file, names)
    # SciPy receives the validated bytes, so that each variable is decompressed once.
    variables: dict[str, Any] = {}
    for data_type, body in elements:
        stream = io.BytesIO()
        stream.write(content[:HEADER_BYTES])
        if data_type == COMPRESSED:
            _decompress_matrix(body, stream, order, path.name)
        else:
            stream.writelines([struct.pack(f"{order}II", data_type, len(body)), body])
        for element in _iterate_elements(stream.getbuffer()[HEADER_BYTES:], order):
            _check_matrix(*element, order, path.name)
        variables |= _load_variables(stream, names)
    return variables


def _decompress_matrix(body: memoryview, stream: io.BytesIO, order: str, source: str) -> None:
    """Write the matrix to `stream`, after checking the shape at its start against the limits."""
    head = memoryview(zlib.decompressobj().decompress(body[:4096], MATRIX_HEADER_BYTES))
    (n_bytes,) = struct.unpack_from(f"{order}I", head, 4)
    if n_bytes:
        parts = _iterate_elements(head[8:], order)
        _check_shape(next(parts)[1], next(parts)[1], order, source)
    decompressor, stop = zlib.decompressobj(), stream.tell() + 8 + n_bytes
    for start in range(0, len(body), 2**16):
        stream.write(decompressor.decompress(body[start : start + 2**16]))
        if stream.tell() > stop + 8:
            raise ValueError("a compressed element exceeds its declared size")
    if not decompressor.eof:
        raise ValueError("truncated within a compressed element")


def _load_variables(file: Any, names: Sequence[str] | None) -> dict[str, Any]:
    variables = loadmat(file, variable_names=names, struct_as_record=False, squeeze_me=True, spmatrix=False)
    return {name: _simplify_value(value) for name, value in variables.items() if not name.startswith("__")}


def _simplify_value(value: Any) -> Any:
    if isinstance(value, mat_struct):
        return {name: _simplify_value(getattr(value, name)) for name in value._fieldnames}
    if isinstance(value, np.ndarray) and value.dtype == object:
        items = list(map(_simplify_value, value.ravel("F")))
        return items[0] if value.ndim == 0 else items
    return value


def _load_hdf5(path: Path, names: Sequence[str] | None) -> dict[str, Any]:
    import h5py
    from pymatreader import read_mat

    n_values = 0
    with h5py.File(path) as file:

        def check_link(name: str, link: Any) -> None:
            nonlocal n_values
            item = file[name] if isinstance(link, h5py.HardLink) else None
            if item is None or (isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)):
                raise ValueError("a variable is stored in another file")
            if isinstance(item, h5py.Dataset) and item.size:
                _check_dimensions(item.shape, path.name)
                check_size(1, n_values := n_values + item.size, path.name)

        file.visititems_links(check_link)
        names = names or [name for name in file if not name.startswith("#")]  # these hold object internals
    return read_mat(str(path), variable_names=list(names))


def _check_shape(flags: memoryview, shape: memoryview, order: str, source: str) -> None:
    if DOUBLE <= struct.unpack_from(f"{order}I", flags)[0] & 0xFF < FUNCTION:
        _check_dimensions(struct.unpack_from(f"{order}{len(shape) // 4}I", shape), source)


def _check_dimensions(shape: tuple[int, ...], source: str) -> None:
    """Reject a numeric array that exceeds the limits, whichever of its axes holds the channels."""
    if (size := math.prod(shape)) > 1:
        check_size(min(shape), size // min(shape), source)


def _iterate_elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    offset = 0
    while offset + 8 <= len(content):
        data_type, n_bytes = struct.unpack_from(f"{order}II", content, offset)
        if data_type >> 16:  # small element format: up to 4 data bytes inside the tag
            yield data_type & 0xFFFF, content[offset + 4 : offset + 4 + min(data_type >> 16, 4)]
            offset += 8
            continue
        if offset + 8 + n_bytes > len(content):
            raise ValueError("truncated, or an element declares too many bytes")
        yield data_type, content[offset + 8 : offset + 8 + n_bytes]
        offset += 8 + n_bytes + (0 if data_type == COMPRESSED else -n_bytes % 8)


def _check_matrix(data_type: int, body: memoryview, order: str, source: str) -> None:
    """Check a matrix: flags, shape and name, then value elements, then nested matrices."""
    if data_type != MATRIX:
        raise ValueError("an element has an unknown type")
    if not body:
        return
    parts = list(_iterate_elements(body, order))
    n_values = next((index for index, part in enumerate(parts) if part[0] not in VALUE_TYPES), len(parts))
    values, nested = [part for _, part in parts[:n_values]], parts[n_values:]
    if len(values) < 3 or len(values[0]) != 8 or (len(values), len(nested)) != _count_elements(values, order):
        raise ValueError("a matrix does not match its declared shape")
    _check_shape(values[0], values[1], order, source)
    for part in nested:
        _check_matrix(*part, order, source)


def _count_elements(values: list[memoryview], order: str) -> tuple[int, int] | None:
    """Return the numbers of value elements and nested matrices that the class and shape require."""
    (flags,) = struct.unpack_from(f"{order}I", values[0])
    array_class, n_complex = flags & 0xFF, int(bool(flags & IS_COMPLEX))
    if array_class in (FUNCTION, OPAQUE):
        return 3 + (array_class == OPAQUE), 1
    if len(values[1]) < 8:  # a shape has at least two dimensions
        return None
    if array_class == SPARSE:
        return 6 + n_complex, 0
    size = math.prod(struct.unpack_from(f"{order}{len(values[1]) // 4}I", values[1]))
    if array_class == CELL:
        return 3, size
    if array_class in (STRUCT, OBJECT):
        n_fields = len(values[-1]) // max(1, *struct.unpack_from(f"{order}i", values[-2]))
        is_valid = n_fields or size <= MAX_EMPTY_ELEMENTS
        return (5 + (array_class == OBJECT), size * n_fields) if is_valid else None
    return (4 + n_complex, 0) if size <= max(len(values[-1]), MAX_EMPTY_ELEMENTS) else None
