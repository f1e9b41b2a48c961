"""Labels in a file of their own."""

from pathlib import Path

import numpy as np

from amanet.data.readers.array_files import load_array
from amanet.data.readers.errors import convert_read_errors
from amanet.data.readers.variables import is_numeric
from amanet.data.selection import Selection
from amanet.exceptions import AmanetError

LABEL_VARIABLES = ("classlabel", "true_y", "y_test", "labels", "y")  # the first three are the competitions'


def find_label_file(path: Path, names: list[str], selection: Selection) -> Path | None:
    """Return the file `selection.labels`, or else the first of `names` in that directory or beside `path`."""
    if selection.labels is not None and Path(selection.labels).is_file():
        return Path(selection.labels)
    directories = (
        [path.parent, path.parent / "true_labels"] if selection.labels is None else [Path(selection.labels)]
    )
    candidates = [directory / name for directory in directories for name in names]
    label_path = next((item for item in candidates if item.is_file() and not item.samefile(path)), None)
    if label_path is None and selection.labels is not None:
        missing = candidates[0] if directories[0].is_dir() and candidates else directories[0]
        raise AmanetError(f"{missing} does not exist, and {path.name} requires it. Check `labels`.")
    return label_path


def read_label_file(path: Path, encoding: str) -> np.ndarray:
    """Return the labels in a .npy file, a .mat file, or a text file with one label per line."""
    with convert_read_errors(path, encoding):
        if path.suffix.lower() == ".npy":
            return np.array(load_array(path, encoding))
        if path.suffix.lower() != ".mat":
            import pandas as pd

            return pd.read_csv(path, header=None, encoding=encoding).to_numpy().squeeze()
        from amanet.data.readers.matlab import load_matlab_file

        variables = load_matlab_file(path)
    names = [name for name in LABEL_VARIABLES if name in variables]
    if not names or not is_numeric(labels := np.atleast_1d(variables[names[0]])):
        raise AmanetError(
            f"{path} has no variable classlabel, true_y or labels. Set `labels` to the true labels."
        )
    return labels
