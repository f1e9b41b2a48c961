"""MNE's FIF format, continuous or epoched."""

import struct
from dataclasses import replace
from pathlib import Path

import mne

from amanet.data.limits import check_file_size
from amanet.data.readers.mne_objects import convert_epochs, convert_raw
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.trials import Trials
from amanet.utils.files import write_atomically

FILE_ID_TAG = 100  # the kind of the first tag in every file


def read_fif(path: Path, selection: Selection) -> Recording | Trials:
    _check_tags(path)
    try:
        raw = mne.io.read_raw_fif(path, verbose="error")
    except ValueError as error:
        if "No raw data" not in str(error):
            raise
        epochs = mne.read_epochs(path, proj=False, preload=False, verbose="error")
        # Event samples refer to the source recording, before any resampling.
        return replace(convert_epochs(epochs, path.name), onset=epochs.events[:, 0] / epochs._raw_sfreq)
    return convert_raw(raw, path.name, selection)


def read_fif_info(path: Path) -> mne.Info:
    _check_tags(path)
    return mne.io.read_info(path, verbose="error")


def _check_tags(path: Path) -> None:
    """Validate the tag list of an uncompressed file. MNE checks neither tag sizes nor cycles."""
    position, size = 0, path.stat().st_size
    visited: set[int] = set()
    with path.open("rb") as file:
        while path.suffix.lower() == ".fif" and 0 <= position < size:
            file.seek(position)
            kind, _, n_bytes, next_position = struct.unpack(">iiii", file.read(16))
            if position in visited or n_bytes < 0 or not kind or (not visited and kind != FILE_ID_TAG):
                raise ValueError(f"invalid FIF tag at byte {position:,}")
            visited.add(position)
            if (end := position + 16 + n_bytes) > size:
                check_file_size(path, end)
            position = next_position or end


def write_fif(recording: Recording, path: str | Path) -> None:
    """Write a recording atomically to a FIF file that `amanet.read` and MNE can read.

    Parameters
    ----------
    recording : Recording
        The EEG with its events, breaks, rejected spans, classes and window.
    path : str or path-like
        The output file, with the suffix .fif. An existing file is replaced.
    """
    with write_atomically(path) as temporary_path:
        recording.to_mne().save(temporary_path, verbose="error")
