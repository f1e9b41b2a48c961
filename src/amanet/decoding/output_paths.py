"""Validation of a model's output path."""

import os
from collections.abc import Sequence
from pathlib import Path

from amanet.data.readers.formats import COMPANION_SUFFIXES, READERS
from amanet.exceptions import AmanetError
from amanet.utils.files import check_writable


def check_output_path(out: Path, inputs: Sequence[object], protected_suffixes: tuple[str, ...] = ()) -> None:
    """Raise if `out` is not writable, or would overwrite an input, a recording or a protected file type."""
    check_writable(out)
    if any(isinstance(path, str | os.PathLike) and Path(path).resolve() == out.resolve() for path in inputs):
        raise AmanetError(f"{out} is an input and would be overwritten. Change `out`.")
    # The shell expands --out run*.edf so that the first recording becomes the output.
    if out.exists() and out.name.lower().endswith((*READERS, *COMPANION_SUFFIXES, *protected_suffixes)):
        raise AmanetError(f"{out} is a file of another type and would be overwritten. Change `out`.")
