"""NumPy .npy files: a recording, one trial, or trials with their labels in a second file."""

import re
from pathlib import Path

from amanet.data.readers.array_data import convert_arrays
from amanet.data.readers.array_files import load_array
from amanet.data.readers.label_files import find_label_file, read_label_file
from amanet.data.readers.standardization import add_notes
from amanet.data.readers.variables import Variables
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.trials import Trials

_SIGNAL_WORD = re.compile(r"(?<![A-Za-z])(?:[Xx]|(?i:data|eeg|epochs|trials|signals?))(?![a-z])")
LABEL_WORDS = ("y", "Y", "labels", "label")


def read_npy(path: Path, selection: Selection) -> Recording | Trials:
    variables = Variables({"": load_array(path, selection.encoding)}, path.name, selection)
    # X.npy has y.npy, train_data.npy has train_labels.npy, and s1.npy has s1_labels.npy.
    stems = [
        match.string[: match.start()] + word + match.string[match.end() :]
        for match in _SIGNAL_WORD.finditer(path.stem)
        for word in LABEL_WORDS
    ]
    stems += [f"{path.stem}_{word}" for word in LABEL_WORDS]
    label_path = find_label_file(path, [f"{stem}.npy" for stem in stems], selection)
    if label_path is None:
        return convert_arrays(variables, path)
    data = convert_arrays(variables, path, read_label_file(label_path, selection.encoding))
    return data if selection.labels else add_notes(data, f"The labels are from {label_path.name}.")
