"""Arrays in no known layout. `variables` and `axes` supply what names and shapes leave open."""

from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from amanet.data.events import parse_events
from amanet.data.limits import MAX_CLASSES, check_size
from amanet.data.readers.annotations import apply_annotations
from amanet.data.readers.rates import check_stated_sfreq
from amanet.data.readers.signals import (
    apply_events,
    complete_channel_names,
    copy_to_float32,
    create_recording,
)
from amanet.data.readers.standardization import add_notes, drop_auxiliary_columns
from amanet.data.readers.triggers import find_level_starts
from amanet.data.readers.variables import Variables, is_numeric, list_texts
from amanet.data.recording import Recording
from amanet.data.selection import split_items
from amanet.data.trials import Trials, build_trials
from amanet.utils.formatting import format_list

AXES = ("trials", "channels", "samples")
AXIS_ALIASES = {
    "trial": "trials",
    "epoch": "trials",
    "channel": "channels",
    "sample": "samples",
    "time": "samples",
}


def convert_arrays(variables: Variables, path: Path, labels: Any = None) -> Recording | Trials:
    """Return the signal with its events. `labels` are those of a separate file."""
    selection, source = variables.selection, variables.source
    signal, is_stacked = _find_signal(variables)
    names = _find_channel_names(variables, signal.shape)
    labels = _flatten_labels(variables.find("labels") if labels is None else labels)
    axes = _determine_axes(variables, signal.shape, len(names), labels, is_stacked, path)
    signal = signal.transpose([axes.index(axis) for axis in AXES if axis in axes])
    sfreq = _find_sfreq(variables)
    check_size(signal.shape[-2], signal.size // max(1, signal.shape[-2]), source)
    data: Recording | Trials
    if signal.ndim == 3:
        names = list(complete_channel_names(names, signal.shape[1], source))
        data = build_trials(copy_to_float32(signal), labels, sfreq, names, source)
        check_stated_sfreq(data.sfreq, selection, source)
        data = replace(data, source=np.array(source), stored_unit=None)
    else:
        recording = create_recording(signal, sfreq, names, source, selection, None)
        data = _apply_labels(apply_events(recording, selection, np.empty(0), []), labels, variables)
    if labels is None and len(variables.leaves) > 1 and "{label}" not in (selection.name_pattern or ""):
        note = f"No labels were found among {variables.describe()}. Name them with `variables='labels=NAME'`."
        data = add_notes(data, note)
    return drop_auxiliary_columns(data, selection)


def _find_signal(variables: Variables) -> tuple[np.ndarray, bool]:
    """Return the signal, and whether its first axis is the cells of a cell array."""
    if "signal" in variables.requested:
        name = variables.requested["signal"]
    elif len(names := variables.list_signals() or list(variables.leaves)) == 1:
        name = names[0]
    else:
        example = f"signal={next(iter(variables.list_signals()), 'NAME')},labels=NAME"
        raise variables.build_error(f"has no known layout. Name its arrays, as in `variables={example!r}`.")
    signal = variables.get(name)
    if isinstance(signal, list) and signal and all(is_numeric(cell) and cell.ndim == 2 for cell in signal):
        shapes = np.array([cell.shape for cell in signal])
        if np.ptp(shapes, axis=0).all() or (shapes.min(axis=0) < 0.9 * shapes.max(axis=0)).any():
            raise variables.build_error(
                f"has cells of different sizes in {name}. Select one, such as {name}.1."
            )
        n_rows, n_columns = shapes.min(axis=0)
        return np.array([cell[:n_rows, :n_columns] for cell in signal], np.float32), True
    if "signal" not in variables.requested and _is_label_vector(signal):
        raise variables.build_error(
            "holds labels but no signal. Pass only its recording, such as the .gdf file or X.npy, "
            "and set `labels` if the label file is not found beside it."
        )
    if not is_numeric(signal) or not 1 <= signal.ndim <= 3:
        shape = f" of shape {np.shape(signal)}" if isinstance(signal, np.ndarray) else ""
        raise variables.build_error(
            f"has no signal in {name or 'its array'}{shape}. A signal is numbers with 1 to 3 axes."
        )
    return (signal[None] if signal.ndim == 1 else signal), False


def _is_label_vector(value: Any) -> bool:
    if not isinstance(value, np.ndarray) or value.size not in value.shape:
        return False
    return len(np.unique(value.flat[:5000])) <= MAX_CLASSES


def _find_channel_names(variables: Variables, shape: tuple[int, ...]) -> list[str]:
    value = variables.find("channels")
    names = list_texts(value)
    is_plausible = len(names) in shape and not is_numeric(value) and not isinstance(value, int | float)
    return names if is_plausible or "channels" in variables.requested else []


def _find_sfreq(variables: Variables) -> float:
    value = np.asarray(variables.find("sfreq"))
    if is_numeric(value) and value.size == 1:
        return float(value.item())
    if variables.selection.sfreq and "sfreq" not in variables.requested:
        return variables.selection.sfreq
    raise variables.build_error("does not state its sampling rate. Set `sfreq` in Hz.")


def _flatten_labels(value: Any) -> np.ndarray | None:
    """Return one label per item. One-hot labels give the classes 1, 2, ..."""
    if value is None or isinstance(value, dict):
        return None
    labels = np.array(list_texts(value)) if isinstance(value, list) else np.atleast_1d(np.squeeze(value))
    for matrix in (labels, labels.T) if labels.ndim == 2 and labels.dtype.kind in "bfiu" else ():
        if np.isin(matrix, (0, 1)).all() and (matrix.sum(axis=1) == 1).all():
            return matrix.argmax(axis=1) + 1
    return labels


def _determine_axes(
    variables: Variables,
    shape: tuple[int, ...],
    n_names: int,
    labels: np.ndarray | None,
    is_stacked: bool,
    path: Path,
) -> tuple[str, ...]:
    """Return `selection.axes`, or else the only order that suits the shape, the names and the labels."""
    expected, size_text = AXES[-len(shape) :], "×".join(map(str, shape))
    if items := split_items(variables.selection.axes):
        axes = tuple(AXIS_ALIASES.get(item.lower().removesuffix("s"), item) for item in items)
        axes = ("trials", *axes) if is_stacked and len(axes) == 2 else axes
        if sorted(axes) != sorted(expected):
            raise variables.build_error(
                f"has a signal of size {size_text}, so `axes` must be {format_list(expected)} in any order."
            )
        return axes

    def is_plausible(axes: tuple[str, ...]) -> bool:
        sizes = dict(zip(axes, shape, strict=True))
        has_channels = sizes["channels"] == n_names if n_names else sizes["samples"] >= 2 * sizes["channels"]
        if "trials" not in sizes or is_stacked:
            return has_channels and (not is_stacked or axes[0] == "trials")
        if labels is not None and len(labels) in shape:
            return has_channels and sizes["trials"] == len(labels)
        return has_channels and (
            axes == AXES if path.suffix.lower() != ".mat" else bool(n_names) or shape[0] == 1
        )

    orders = list(filter(is_plausible, permutations(expected)))
    if len(orders) != 1:
        example = ",".join(orders[0] if orders else expected)
        raise variables.build_error(
            f"has a signal of size {size_text}, and does not say which axis is which. "
            f"Set their order, as in `axes={example!r}`."
        )
    return orders[0]


def _apply_labels(recording: Recording, labels: np.ndarray | None, variables: Variables) -> Recording:
    """Apply one label per onset, or else one per sample."""
    n_samples, onsets = recording.signal.shape[1], variables.find("onsets")
    if labels is None:
        return recording
    if onsets is None and labels.shape == (n_samples,):
        starts = find_level_starts(labels)
        texts = list_texts(labels[starts])
        is_zero_class = "0" in parse_events(variables.selection.events or (), ["0", *texts[:100]])
        return apply_annotations(
            recording, starts / recording.sfreq, [text * (text != "0" or is_zero_class) for text in texts]
        )
    if onsets is None and labels.size == 1:
        return recording  # the class of a single trial
    if onsets is None or np.size(onsets) != labels.size:
        raise variables.build_error(
            f"has a continuous signal of {n_samples:,} samples and {labels.size:,} labels. Name the array "
            "that holds each label's sample number, as in `variables='onsets=NAME'`."
        )
    samples = np.ravel(onsets).astype(float)
    if (samples != np.rint(samples)).any() or np.median(
        np.diff(np.sort(samples), prepend=0)
    ) < 0.1 * recording.sfreq:
        raise variables.build_error("has onsets that are not sample numbers. Put them in an `event_file`.")
    samples -= variables.source.lower().endswith(".mat")  # MATLAB counts from 1
    return apply_annotations(recording, samples / recording.sfreq, list_texts(labels))
