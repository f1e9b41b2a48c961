"""Files on which SciPy's loader would crash the process or exhaust memory."""

import struct

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from amanet.data.readers.matlab import load_matlab_file

FLAGS, SHAPE, VALUES_TAG = 144, 160, 176  # offsets in a file of one matrix with a short name
CONTENTS = {
    "numbers": np.ones((2, 3)),
    "text": "C3",
    "cells": np.array([["a", 1.0]], object),
    "structure": {"name": "C3", "inner": {"empty": np.empty(0)}},
    "complex": np.array([1j]),
    "sparse": sparse.eye(3, format="csc"),
}


def write_matlab(path, content, **options):
    savemat(path, {"x": content}, **options)
    return path


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("content_type", CONTENTS)
def test_valid_file_passes_and_truncated_file_fails(tmp_path, content_type, compress):
    path = write_matlab(tmp_path / "a.mat", CONTENTS[content_type], do_compression=compress)
    load_matlab_file(path)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(ValueError, match="truncated"):
        load_matlab_file(path)


@pytest.mark.parametrize(
    ("content_type", "offset", "value"),
    [
        ("numbers", VALUES_TAG, 200),  # a type that SciPy looks up past the end of a table
        ("numbers", VALUES_TAG, 14),
        ("numbers", VALUES_TAG + 4, 2**31),
        ("numbers", FLAGS, 0x806),  # a missing imaginary part
        ("numbers", FLAGS, 5),  # sparse
        ("text", SHAPE, 2**30),
        ("text", SHAPE - 4, 0),  # no dimensions
        ("cells", SHAPE, 2**30),
        ("structure", SHAPE, 2**30),
    ],
)
def test_corrupt_field_is_rejected(tmp_path, content_type, offset, value):
    path = write_matlab(tmp_path / "a.mat", CONTENTS[content_type])
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, offset, value)
    path.write_bytes(content)
    with pytest.raises(ValueError):
        load_matlab_file(path)
