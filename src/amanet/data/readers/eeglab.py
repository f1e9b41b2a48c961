"""EEGLAB .set files, continuous or epoched, in any MATLAB version, with the signal inline or in an .fdt file.

The variables are loaded directly, which avoids MNE's float64 copy and its concatenated epoch labels.
"""

from pathlib import Path
from typing import Any

import numpy as np

from amanet.data.channels import deduplicate_channel_names, generate_channel_names
from amanet.data.limits import check_file_size, check_sfreq, check_size
from amanet.data.readers.matlab import load_matlab_file
from amanet.data.readers.rates import check_stated_sfreq
from amanet.data.readers.signals import apply_events, copy_to_float32
from amanet.data.readers.standardization import apply_channel_types
from amanet.data.readers.variables import list_texts
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.trials import Trials
from amanet.exceptions import AmanetError

VARIABLE_NAMES = ("EEG", "data", "nbchan", "pnts", "trials", "srate", "xmin", "chanlocs", "event")


def read_eeglab(path: Path, selection: Selection) -> Recording | Trials:
    dataset = load_matlab_file(path, VARIABLE_NAMES)
    if not is_eeglab(dataset := dataset.get("EEG", dataset)):
        raise ValueError("no EEGLAB dataset")
    return convert_eeglab(dataset, path, selection)


def is_eeglab(content: Any) -> bool:
    return isinstance(content, dict) and content.keys() >= {"data", "srate", "nbchan", "pnts"}


def convert_eeglab(dataset: dict[str, Any], path: Path, selection: Selection) -> Recording | Trials:
    check_sfreq(sfreq := float(dataset["srate"]), path.name)
    check_stated_sfreq(sfreq, selection, path.name)
    signal = _load_signal(dataset, path)
    chanlocs, events = dataset.get("chanlocs"), dataset.get("event")
    labels, n_channels = _get_text_field(chanlocs, "labels"), signal.shape[1]
    labels = labels if len(labels) == n_channels else generate_channel_names(n_channels)
    names = tuple(deduplicate_channel_names(labels))
    types = dict(zip(names, _get_text_field(chanlocs, "type"), strict=False))
    markers = _get_text_field(events, "type")
    samples = _get_numeric_field(events, "latency", len(markers)) - 1
    if len(signal) > 1:
        tmin = round(float(dataset["xmin"]) * sfreq) / sfreq
        y = _label_epochs(markers, samples + tmin * sfreq, len(signal), signal.shape[2])
        trials = Trials(signal, y, sfreq, names, source=np.array(path.name), tmin=tmin)
        return apply_channel_types(trials, types)
    durations = _get_numeric_field(events, "duration", len(markers)) / sfreq
    recording = Recording(signal[0], sfreq, names, name=path.name)
    return apply_events(recording, selection, samples / sfreq, markers, durations, list(types.values()))


def _load_signal(dataset: dict[str, Any], path: Path) -> np.ndarray:
    """Return the signal with shape (n_epochs, n_channels, n_times)."""
    n_channels, n_times, n_epochs = (int(dataset.get(field, 1)) for field in ("nbchan", "pnts", "trials"))
    check_size(n_channels, n_times * n_epochs, path.name)
    values = dataset.pop("data")
    if isinstance(values, str):
        # A renamed .set file still stores the old .fdt name, so the current name has priority.
        candidates = (path.with_suffix(".fdt"), path.parent / Path(values.replace("\\", "/")).name)
        signal_path = next(filter(Path.is_file, candidates), None)
        if signal_path is None or signal_path.suffix.lower() != ".fdt":
            raise AmanetError(f"{path.name} requires {candidates[0].name}. Keep both files in one directory.")
        check_file_size(signal_path, 4 * n_channels * n_times * n_epochs)
        values = np.fromfile(signal_path, "<f4", n_channels * n_times * n_epochs)
    return copy_to_float32(np.reshape(values, (n_channels, n_times, n_epochs), order="F").transpose(2, 0, 1))


def _get_text_field(structs: Any, field: str) -> list[str]:
    """Return a field of a MATLAB struct array as text. pymatreader returns a single row as a scalar."""
    if isinstance(structs, list):
        values = [row.get(field, "") for row in structs]
    else:
        values = structs.get(field, []) if isinstance(structs, dict) else []
    return list_texts(values if isinstance(values, list | np.ndarray) else [values])


def _get_numeric_field(structs: Any, field: str, n_rows: int) -> np.ndarray:
    return np.array([float(text or "nan") for text in _get_text_field(structs, field) or [""] * n_rows])


def _label_epochs(markers: list[str], offsets: np.ndarray, n_epochs: int, n_times: int) -> np.ndarray:
    """Label each epoch by its events at time 0. `offsets` are samples after the first epoch's time 0."""
    labels: list[list[str]] = [[] for _ in range(n_epochs)]
    for marker, offset in zip(markers, offsets, strict=True):
        epoch = np.rint(offset / n_times)
        if 0 <= epoch < n_epochs and abs(offset - epoch * n_times) <= 1.5:
            labels[int(epoch)].append(marker)
    return np.array(["/".join(dict.fromkeys(names)) for names in labels])
