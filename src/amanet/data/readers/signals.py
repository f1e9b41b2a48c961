"""Conversion of a signal array and its metadata to a Recording."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from amanet.data.channels import deduplicate_channel_names, generate_channel_names
from amanet.data.limits import check_sfreq, check_size
from amanet.data.readers.annotations import apply_annotations
from amanet.data.readers.rates import check_stated_sfreq
from amanet.data.readers.standardization import apply_channel_types
from amanet.data.readers.triggers import apply_triggers, find_trigger_channels
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.exceptions import AmanetError

CHUNK_SAMPLES = 2048  # a transposed copy is faster in chunks that fit in the CPU cache


def copy_to_float32(values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Return a C-contiguous float32 copy of `values`, whose last axis is time."""
    out = np.empty(values.shape, np.float32) if out is None else out
    step = values.shape[-1] if values.strides[-1] == values.itemsize else CHUNK_SAMPLES
    for start in range(0, values.shape[-1], step):
        out[..., start : start + step] = values[..., start : start + step]
    return out


def complete_channel_names(names: Sequence[str], n_channels: int, source: str) -> tuple[str, ...]:
    """Return unique names, with defaults for the empty ones. `names` may be empty."""
    if len(names) not in (0, n_channels):
        raise AmanetError(
            f"{source} has {len(names)} channel names for {n_channels} channels. Save one each."
        )
    pairs = zip(names or [""] * n_channels, generate_channel_names(n_channels), strict=True)
    return tuple(deduplicate_channel_names([name.strip() or default for name, default in pairs]))


def create_recording(
    signal: np.ndarray,
    sfreq: float,
    names: Sequence[str],
    source: str,
    selection: Selection,
    stored_unit: str | None = "uV",
) -> Recording:
    """Return `signal` (n_channels, n_samples) as a recording without events. It is copied if necessary."""
    check_size(len(signal), signal.shape[1], source)
    check_sfreq(sfreq, source)
    check_stated_sfreq(sfreq, selection, source)
    if signal.dtype != np.float32 or not (signal.flags.c_contiguous and signal.flags.writeable):
        signal = copy_to_float32(signal)
    names = complete_channel_names(names, len(signal), source)
    return Recording(signal, float(sfreq), names, name=source, stored_unit=stored_unit)


def apply_events(
    recording: Recording,
    selection: Selection,
    onsets: np.ndarray,
    markers: Iterable[object],
    durations: np.ndarray | float = 0.0,
    types: Sequence[str] = (),
) -> Recording:
    """Apply the annotations (`onsets` in seconds), the trigger channels and the stated channel `types`."""
    names = recording.ch_names
    recording = apply_annotations(recording, onsets, markers, durations)
    rows = find_trigger_channels(names, selection, recording.name)
    triggers = {names[row]: recording.signal[row] for row in rows}
    if selection.marker_column:
        recording = replace(recording, classes=None)
    recording = apply_triggers(recording, triggers, selection)
    stated_types = dict(zip(names, types, strict=False)) | dict.fromkeys(triggers, "trigger")
    return apply_channel_types(recording, stated_types)
