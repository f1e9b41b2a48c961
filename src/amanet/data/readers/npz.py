"""NumPy .npz files with X, y, sfreq and ch_names, and optionally subject, session and run."""

import math
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from amanet.data.limits import check_size
from amanet.data.readers.array_data import convert_arrays
from amanet.data.readers.array_files import check_array_header, decode_array
from amanet.data.readers.rates import check_stated_sfreq
from amanet.data.readers.variables import Variables
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.trials import Trials, build_trials, convert_to_text
from amanet.exceptions import AmanetError

GROUPS = ("subject", "session", "run")


def read_npz(path: Path, selection: Selection) -> Recording | Trials:
    with _open_archive(path) as archive:
        names = tuple(member.removesuffix(".npy") for member in archive.namelist())
    if "X" not in names or selection.variables or selection.axes:
        return convert_arrays(
            Variables(_load_arrays(path, names, selection.encoding), path.name, selection), path
        )
    arrays = _load_arrays(path, ("X", "y", "sfreq", "ch_names", "simulated", *GROUPS), selection.encoding)
    sfreq = arrays.get("sfreq", selection.sfreq)
    if sfreq is None:
        raise AmanetError(f"{path.name} has no array sfreq. Set `sfreq` to the sampling rate in Hz.")
    trials = build_trials(arrays["X"], arrays.get("y"), sfreq, arrays.get("ch_names"), path.name)
    check_stated_sfreq(trials.sfreq, selection, path.name)
    fields: dict[str, Any] = {key: convert_to_text(arrays[key].ravel()) for key in GROUPS if key in arrays}
    for name, values in fields.items():
        if len(values) not in (1, len(trials)):
            raise AmanetError(
                f"{path.name} has {len(trials)} trials but {len(values)} values of {name}. "
                "Save one value, or one per trial."
            )
    is_simulated = bool(np.any(arrays.get("simulated")))
    return replace(trials, source=np.array(path.name), simulated=is_simulated, **fields)


def read_npz_subjects(path: Path, encoding: str) -> list[str]:
    subjects = _load_arrays(path, ("subject",), encoding).get("subject", np.empty(0))
    return list(dict.fromkeys(convert_to_text(subjects.ravel()).tolist()))


def _open_archive(path: Path) -> zipfile.ZipFile:
    with path.open("rb") as file:  # the central directory of a ZIP archive is at its end
        if file.read(2) == b"PK" and not zipfile.is_zipfile(file):
            raise AmanetError(f"{path.name} is truncated. Copy or save it again.")
    return zipfile.ZipFile(path)


def _load_arrays(path: Path, names: tuple[str, ...], encoding: str) -> dict[str, np.ndarray]:
    """Return those of the arrays `names` that exist, with byte strings decoded."""
    arrays, n_values = {}, 0
    with _open_archive(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        for name in filter(members.__contains__, names):
            with archive.open(members[name]) as stream:
                shape = check_array_header(stream, members[name].file_size, name, path.name)
            check_size(1, (n_values := n_values + math.prod(shape)) or 1, path.name)
            arrays[name] = decode_array(np.lib.format.read_array(archive.open(members[name])), encoding)
    return arrays
